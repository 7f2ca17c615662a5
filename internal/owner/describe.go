package owner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

func (c *Checkout) Describe(ctx context.Context, head Head) (stage.Repository, error) {
	r, err := describe(ctx, c)
	if err != nil {
		return r, err
	}
	operation, operationErr := c.Operation()
	index, indexErr := c.IndexStat()
	sparse, sparseErr := c.Config.Bool("core.sparseCheckout", false)
	r.Head, r.HeadTail, r.Branch, r.Operation = head.Commit, head.Tail, head.Branch, operation.String()
	r.IndexStat, r.ReadIndex, r.Sparse, r.LFS = index, c.ReadIndex, sparse, c.LFS()
	r.AttributesSince = attributesSince(c)
	if folder, err := c.Common.Stat("."); err == nil {
		r.GitPerm = stage.Perm(folder.Mode().Perm())
	}
	return r, cmp.Or(operationErr, indexErr, sparseErr)
}

// describe gives the rules and settings, which any owner has.
func describe(ctx context.Context, o Owner) (r stage.Repository, err error) {
	disk, err := o.Dir().Disk()
	if err != nil {
		return r, err
	}
	r.NoFileMode, r.NoSymlinks, r.IgnoreCase = !disk.FileMode, !disk.Symlinks, disk.IgnoreCase
	r.Nested = func(folder fsguard.Address) (stage.Repository, stage.Reason) { return describeNested(ctx, o, folder) }
	r.Ignore, r.Attributes, r.RulesDigest, err = baseRules(o)
	return r, err
}

func describeNested(ctx context.Context, outer Owner, folder fsguard.Address) (r stage.Repository, why stage.Reason) {
	path := filepath.Join(outer.Root(), filepath.FromSlash(string(folder)))
	inner, err := Open(ctx, path)
	switch {
	case errors.Is(err, errs.NotFound):
		return r, ""
	case err != nil:
		// A repository we cannot read still has files, and .gitignore files.
		var plain *Plain
		plain, err = OpenPlain(ctx, path)
		if err == nil {
			r, err = plain.Describe(ctx, Head{})
		}
	case fsguard.Same(inner.Common.Root(), outer.Dir().Common.Root()):
		return r, stage.Worktree
	default:
		head, _ := inner.Head() // noted as having none
		r, err = inner.Describe(ctx, head)
	}
	if err != nil {
		return r, stage.Unreadable
	}
	return r, stage.Nested
}

// baseRules returns the rules that come from outside the work tree, and a
// digest that changes whenever they do.
func baseRules(o Owner) (ignore *gitrules.Ignore, attrs *gitrules.Attributes, digest [32]byte, err error) {
	d := o.Dir()
	disk, err := d.Disk()
	ignoreCase := disk.IgnoreCase
	info, system, user := attributeFiles(o)
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, ignoreCase)
	read := func(path string) []byte {
		var content []byte
		if err == nil && path != "" {
			// git, too, goes on without a file that it may not read.
			content, err = readPath(d.Git, path)
			if absent(err) || errors.Is(err, fs.ErrPermission) {
				err = nil
			}
		}
		_, _ = fmt.Fprintf(sum, "%d\n%s", len(content), content)
		return content
	}
	ignore = gitrules.NewIgnore(ignoreCase).
		Push("", read(userRules(o, "core.excludesFile", "ignore"))).
		Push("", read(d.Common.Path("info/exclude")))
	attrs = gitrules.NewAttributes(read(info), ignoreCase).
		Push("", read(system)).
		Push("", read(user))
	if err != nil {
		return nil, nil, digest, err
	}
	return ignore, attrs, [32]byte(sum.Sum(nil)), nil
}

// attributeFiles returns the paths of those outside the work tree; "" for none.
func attributeFiles(o Owner) (info, system, user string) {
	if !envBool("GIT_ATTR_NOSYSTEM") {
		system = filepath.Join(installed().etc, "gitattributes")
	}
	return o.Dir().Common.Path("info/attributes"), system, userRules(o, "core.attributesFile", "attributes")
}

// attributesSince is [stage.Repository.AttributesSince]. Of the filters, only LFS
// is known to change the size of what it converts.
func attributesSince(o Owner) int64 {
	for _, s := range o.Dir().Config.settings {
		if strings.HasPrefix(s.key, "filter.") && !strings.HasPrefix(s.key, "filter.lfs.") {
			return 0
		}
	}
	since := int64(1)
	info, system, user := attributeFiles(o)
	for _, path := range [...]string{info, system, user} {
		file, err := os.Stat(path)
		if err == nil {
			since = max(since, file.ModTime().UnixNano())
		}
	}
	return since
}

// userRules returns the path of the user's own file of rules, or "".
func userRules(o Owner, key, xdgName string) string {
	path, ok := o.Dir().Config.Get(key)
	switch {
	case !ok:
		return xdgPath(xdgName)
	case path == "" || path == os.DevNull:
		return ""
	}
	return resolve(o.Root(), expandHome(strings.TrimPrefix(path, ":(optional)")))
}
