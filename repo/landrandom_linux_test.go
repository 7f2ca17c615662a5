package repo_test

import (
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest/mockfs"
)

func TestLandGivesGitsCommitOrRefusesWhereCaseIsFolded(t *testing.T) {
	if mockfs.Enter(t, mockfs.FoldsCase) {
		compareLandings(t, *landings/8)
	}
}
