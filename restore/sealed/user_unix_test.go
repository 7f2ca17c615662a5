//go:build unix

package sealed_test

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestCrashesConvergeForAUserWhoIsNotRoot(t *testing.T) {
	if !gittest.RerunAsUser(t, "AtEveryWrite|Torn|Drift|Damaged") {
		t.Skip("every test already runs as such a user")
	}
}
