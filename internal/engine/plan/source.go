package plan

import (
	"bytes"
	"io"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/lfs"
)

// A Source is every place in which a snapshot's content may be.
type Source struct {
	Objects *pack.Store
	LFS     *fsguard.Store
	Vault   *vault.Vault

	origin *Origin
}

func (in *Planner) source() Source {
	return Source{in.Store.Objects, in.Dir.LFS(), in.Store.Vault, in.origin}
}

// Open opens the content of a file or link.
func (s Source) Open(file stage.Node) (content io.ReadCloser, err error) {
	switch {
	case s.origin.has(file):
		return s.origin.open(file)
	case file.Private != "":
		return s.Vault.Open(file.ID)
	case file.LFS:
		content, _, err = lfs.Open(s.Objects, s.LFS, file.ID)
	default:
		content, _, err = s.Objects.OpenBlob(file.ID)
	}
	return content, err
}

// Target returns where a link leads.
func (s Source) Target(link stage.Node) (string, error) {
	content, err := s.Open(link)
	if err != nil {
		return "", err
	}
	defer content.Close()
	target, err := io.ReadAll(content)
	return string(target), err
}

// OpenWanted opens the content that a write leaves.
func (p *Plan) OpenWanted(w stage.Delta) (io.ReadCloser, error) {
	if merged := p.merged[w.Path]; merged != nil {
		return io.NopCloser(bytes.NewReader(merged)), nil
	}
	return p.source().Open(w.To)
}
