package vault

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

const (
	keyPrefix = "SPRAWL-KEY-"
	keySize   = 32
	keyIDSize = 16 // hex digits
)

var errNoKey = errors.New("the vault's key is missing")

// A key is all that is derived from the secret in the key file.
type key struct {
	path          string
	id            string // public
	files, chunks [keySize]byte
	outside       [keySize]byte // from which each File's key comes
	aead          cipher.AEAD
}

func (k *key) fileName(blob pack.ID) Name { return keyedHash(k.files, blob[:]) }

func (k *key) chunkName(data []byte) Name { return keyedHash(k.chunks, data) }

func keyedHash(key [keySize]byte, data []byte) Name {
	h, _ := blake3.NewKeyed(key[:]) // which fails only for a key of another size
	_, _ = h.Write(data)
	return Name(h.Sum(nil))
}

func deriveKey(path string, secret []byte) (*key, error) {
	derive := func(purpose string) (derived [keySize]byte) {
		blake3.DeriveKey("sprawl vault 1 "+purpose, secret, derived[:])
		return derived
	}
	id := derive("key id")
	sealing := derive("encryption")
	aead, err := newAEAD(sealing[:])
	return &key{path, hex.EncodeToString(id[:keyIDSize/2]), derive("file names"), derive("chunk names"), derive("outside files"), aead}, err
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// KeyPath returns where the key file is, or will be.
func KeyPath() (string, error) {
	path := os.Getenv("SPRAWL_KEY_FILE")
	if path == "" {
		config, err := os.UserConfigDir()
		if err != nil {
			return "", errs.New(errs.Denied, "the vault's key has no place: %w", err).WithHint("set SPRAWL_KEY_FILE to a path outside the workspace")
		}
		path = filepath.Join(config, "sprawl", "key")
	}
	if !filepath.IsAbs(path) {
		return "", errs.New(errs.Invalid, "the vault's key would be %q, which is another file in every workspace", path).
			WithHint("set SPRAWL_KEY_FILE to an absolute path")
	}
	return path, nil
}

func loadKey(ctx context.Context) (*key, error) {
	path, err := KeyPath()
	if err != nil {
		return nil, err
	}
	text, err := fsguard.OpenStore(ctx, path).ReadFile("")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errs.New(errs.NotFound, "%w from %s", errNoKey, path).WithHint("put the key file back, or name it in SPRAWL_KEY_FILE")
	} else if err != nil {
		return nil, errs.New(errs.CodeOf(err), "the vault's key cannot be read: %w", err).WithHint("make the file readable, or name a copy in SPRAWL_KEY_FILE")
	}
	// Editors and shells add a byte order mark, line ends, and even UTF-16.
	plain := strings.NewReplacer("\xef\xbb\xbf", "", "\xff\xfe", "", "\xfe\xff", "", "\x00", "").Replace(string(text))
	digits, marked := strings.CutPrefix(strings.TrimSpace(plain), keyPrefix)
	secret, err := hex.DecodeString(digits)
	if !marked || err != nil || len(secret) != keySize {
		return nil, errs.New(errs.Corrupt, "%s is no key of the vault, which is %s and %d hex digits", path, keyPrefix, 2*keySize).
			WithHint("put a good copy there; or move it aside to get a new key, which opens no private file saved so far")
	}
	return deriveKey(path, secret)
}

// makeKey returns a new key, or that of a process that was quicker.
func makeKey(ctx context.Context) (*key, error) {
	path, err := KeyPath()
	if err != nil {
		return nil, err
	}
	if err := writeKey(fsguard.OpenStore(ctx, filepath.Dir(path)), filepath.Base(path)); err != nil {
		return nil, errs.New(errs.CodeOf(err), "the vault's key cannot be made: %w", err).
			WithHint("set SPRAWL_KEY_FILE to a path that you can write, outside the workspace")
	}
	return loadKey(ctx)
}

func writeKey(dir *fsguard.Store, name string) error {
	if err := MakeFolder(dir); err != nil {
		return err
	}
	secret := make([]byte, keySize)
	_, _ = rand.Read(secret) // which never fails
	draft := name + "." + rand.Text()
	err := dir.WriteFile(draft, []byte(keyPrefix+hex.EncodeToString(secret)+"\n"), 0o600)
	if err == nil {
		err = dir.RenameNoReplace(draft, name)
	}
	if err != nil {
		_ = dir.Remove(draft) // one that stays has encrypted nothing
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return dir.SyncDir("")
}
