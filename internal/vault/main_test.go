package vault_test

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }
