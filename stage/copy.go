package stage

import (
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A RepositoryCopy is one .git as of a checkpoint. It can be compared with ==.
type RepositoryCopy struct {
	Folder fsguard.Address `json:"folder,omitempty"` // that holds the .git
	// ID stays through a rename and a rebuild. It is another for a .git that was made
	// anew, or has lost its HEAD, refs or objects. For a file it follows the content.
	ID string `json:"id"`
	// Broken says that git would not take it for a repository.
	Broken bool `json:"broken,omitempty"`
	// Copy is a name in the vault, in hex, or "" if there is no copy.
	Copy string `json:"copy,omitempty"`
	// Reason says why there is no copy, or only an earlier one.
	Reason Reason `json:"reason,omitempty"`
}

// Unsaved is the Reason of a [RepositoryCopy] at which a capture only looked.
const Unsaved Reason = "unsaved"

// Whole reports whether the .git can be rebuilt as it was, or could once it is saved.
func (c RepositoryCopy) Whole() bool { return c.Copy != "" && c.Reason == "" || c.Reason == Unsaved }

// Repository returns the record of the .git in a folder. It has no ID if there was none.
func (m Manifest) Repository(folder fsguard.Address) RepositoryCopy {
	i := slices.IndexFunc(m.Repositories, func(c RepositoryCopy) bool { return c.Folder == folder })
	if i < 0 {
		return RepositoryCopy{Folder: folder}
	}
	return m.Repositories[i]
}
