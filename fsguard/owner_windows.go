package fsguard

import (
	"os"
	"slices"

	"golang.org/x/sys/windows"
)

// Owned reports whether name belongs to this user, by the rule with which git trusts a
// repository. An administrator, elevated or not, also owns what the Administrators do,
// and everyone their home folder. On FAT, which records no owners, nobody owns anything.
func (s *Store) Owned(name string) (bool, error) {
	op := s.op("stat", name)
	if home, err := os.UserHomeDir(); err == nil && Same(home, op.Path) {
		return true, nil
	}
	security, err := windows.GetNamedSecurityInfo(op.Path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if lacking(err) || err == nil && security == nil {
		return false, nil
	} else if err != nil {
		return false, op.failed(err)
	}
	owner, _, err := security.Owner()
	if err != nil || owner == nil {
		return false, op.failed(err)
	}
	token := windows.GetCurrentProcessToken()
	user, err := token.GetTokenUser()
	if err != nil || owner.Equals(user.User.Sid) {
		return err == nil, err
	}
	groups, err := token.GetTokenGroups()
	if err != nil || !owner.IsWellKnown(windows.WinBuiltinAdministratorsSid) {
		return false, err
	}
	// A token that is not elevated still lists the group, as one that only denies.
	return slices.ContainsFunc(groups.AllGroups(), func(g windows.SIDAndAttributes) bool { return owner.Equals(g.Sid) }), nil
}

// On Windows a new file takes its access list from its folder, whoever creates
// it, and nothing is handed on from the file that it replaces.

func withEntry(*os.File, string, Kind, func(*os.File) error) error { return nil }

func setOwner(*os.File, Stat) error { return nil }

func inherit(*os.File, Stat, *os.File, string, Stat) error { return nil }
