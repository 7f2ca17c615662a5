package vault

import "errors"

// Trouble returns why nothing could be put, as far as a reader can tell without
// making a key or a folder.
func (v *Vault) Trouble() error {
	_, err := v.findKey()
	if errors.Is(err, errNoKey) {
		err = nil
	}
	_, folderErr := v.findFolder()
	return errors.Join(err, folderErr)
}
