package repocopy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
)

const (
	idSize = 12
	// idFile, in a .git that was rebuilt, has the id that it would have and the one that
	// it has instead. The first keeps a copy of the folder from passing for it.
	idFile = "sprawl-id"
)

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", parts))
	return fmt.Sprintf("%x", sum[:idSize])
}

// identify gives no id if there is nothing at git that could be a repository.
func identify(git *fsguard.Store) (id string, broken bool, _ error) {
	st, err := git.Info("")
	switch st.Kind {
	case fsguard.File:
		content, err := git.ReadFile("")
		return digest(string(content)), !strings.HasPrefix(string(content), "gitdir:"), err
	case fsguard.Link:
		target, err := git.Readlink("")
		return digest("link", target), false, err
	case fsguard.Folder:
		id, broken, err = bornID(git, st)
		if broken && owner.Deserted(git.Root()) {
			return "", false, nil
		}
		data, _ := git.ReadFile(idFile) // most have none
		inherited, ok := strings.CutPrefix(strings.TrimSpace(string(data)), id+" ")
		if ok && validID(inherited) {
			id = inherited
		}
	default:
	}
	return id, broken, err
}

func validID(id string) bool { return len(id) == 2*idSize && isHex(id) }

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

// bornID counts the objects folder in, since a repository that is made anew may keep the other.
func bornID(git *fsguard.Store, st fsguard.Stat) (id string, broken bool, _ error) {
	objects, objectsErr := git.Info("objects")
	head, headErr := git.Info("HEAD")
	refs, refsErr := git.Info("refs")
	broken = objects.Kind == fsguard.Missing || head.Size == 0 || refs.Kind == fsguard.Missing
	if packs, _ := git.Info("objects/" + packFolder); packs.Kind == fsguard.Missing && objects.Kind == fsguard.Folder {
		left, err := git.Names("objects")
		broken, objectsErr = broken || len(left) == 0, err
	}
	birth := fsguard.Identity(git.Root()) + fsguard.Identity(git.Path("objects"))
	if birth == "" || rebornOnWrite(git.Root()) {
		// git writes this file once, when it makes the repository.
		described, _ := git.Info("description")
		if described.Kind == fsguard.File {
			birth = fmt.Sprint(described.Mtime)
		}
	}
	return digest(st.Inode, objects.Inode, birth, broken), broken, cmp.Or(objectsErr, headErr, refsErr)
}
