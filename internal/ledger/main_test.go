package ledger

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }
