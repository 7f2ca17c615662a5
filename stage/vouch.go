package stage

import (
	"math"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// readUnlessVouched takes a file's id from whoever wrote it, or from git's index, if
// that proves its bytes.
func (w *walker) readUnlessVouched(at *visit, e *entry, st fsguard.Stat) error {
	id := w.writtenAs(at, e, st)
	if id.IsZero() {
		id = w.indexedAs(at, e, st)
	}
	if id.IsZero() {
		return w.readEntry(at, e, st)
	}
	mode := w.modeOf(at, e, st)
	*e = entry{name: e.name, flags: e.flags & nameVerdicts, id: id}
	e.restamp(mode, st, w.Now)
	return nil
}

// writtenAs returns the blob that [Request.Written] vouches for, or zero. What may be a
// database is read all the same, since its sidecars go with it.
func (w *walker) writtenAs(at *visit, e *entry, st fsguard.Stat) pack.ID {
	if len(w.Written) == 0 || st.Size%smallestPage == 0 || at.set != nil {
		return pack.ID{}
	}
	written := w.Written[at.addr.Join(e.name)]
	if written.Stat != st || filterOf(at, e.name) == lfsFilter {
		return pack.ID{}
	}
	if held, _ := w.held.atPath(at, e, written.ID); !held { // reading it meets any error
		return pack.ID{}
	}
	return written.ID
}

// indexedAs returns the blob that git's index vouches for, or zero.
func (w *walker) indexedAs(at *visit, e *entry, st fsguard.Stat) pack.ID {
	if !w.mayAskIndex(at, e, st) {
		return pack.ID{}
	}
	indexed, _ := w.top.index().Find(w.top.path(at, e.name))
	if !sameStat(indexed, st) || w.mayBeLost(st) || !w.unconverted(at, indexed, st) || w.inHead(at, e.name) != indexed.ID {
		return pack.ID{}
	}
	return indexed.ID
}

// mayAskIndex spares the decoding of an index that cannot know the file.
func (w *walker) mayAskIndex(at *visit, e *entry, st fsguard.Stat) bool {
	switch {
	case at.repo != w.top, st.Kind != fsguard.File, w.Objects == nil, w.Objects.SHA256(), w.top.AttributesSince == 0:
		return false
	case at.focus.child(e.name).reread, w.cache.suspects(st), e.stamp != (stamp{}) && !e.is(trusted):
		return false // we know of a reason to doubt its stamp, and git does not
	}
	return st.SettledAt(w.indexWritten())
}

// indexWritten is no later than git wrote the index, whoever has set its time since.
func (w *walker) indexWritten() int64 { return min(w.top.IndexStat.Mtime, w.top.IndexStat.Ctime) }

// sameStat reports whether git looks at the file, and last saw it as st has it.
func sameStat(e gitindex.Entry, st fsguard.Stat) bool {
	if e.Stage != 0 || e.AssumeValid || e.SkipWorktree || e.IntentToAdd || e.Stat.Kind != fsguard.File {
		return false
	}
	return stampOf(e.Stat) == stamp{int64(uint32(st.Size)), st.Mtime, st.Ctime, uint64(uint32(st.Inode))}
}

// unconverted reports whether the entry's blob is present and is the file as it
// lies. Converting line ends only adds bytes, or only drops them, so an equal size
// rules that out under any setting, past or present. A filter, an encoding or
// ident can keep the size, so none may apply, nor have applied since the file was
// written.
func (w *walker) unconverted(at *visit, e gitindex.Entry, st fsguard.Stat) bool {
	if st.Ctime <= w.attributesSince(at) {
		return false
	}
	attrs := at.attributes().Of(e.Path)
	if attrs.Filter != "" || attrs.Encoding != "" || attrs.Ident {
		return false
	}
	size, err := w.Objects.Size(e.ID)
	return err == nil && size == st.Size
}

// attributesSince returns the time since which git has had the attributes that
// hold in the folder now. It may take them from the index, and not the disk, so
// there is no such time if those differ.
func (w *walker) attributesSince(at *visit) int64 {
	if at == nil {
		return w.top.AttributesSince
	}
	since, _ := at.attrsSince.get(func() (int64, error) {
		var onDisk pack.ID
		var st fsguard.Stat
		var err error
		if at.hasAttrs {
			onDisk = pack.Hash(plumbing.BlobObject, at.ruleFile(attributesFile))
			st, err = at.dir.Lstat(attributesFile)
		}
		indexed, _ := w.top.index().Find(w.top.path(at, attributesFile))
		if err != nil || indexed.ID != w.inHead(at, attributesFile) || !indexed.ID.IsZero() && indexed.ID != onDisk {
			return math.MaxInt64, nil
		}
		return max(st.Ctime, w.attributesSince(at.parent)), nil
	})
	return since
}

// inHead returns what HEAD has by that name in the folder, or zero.
func (w *walker) inHead(at *visit, name string) pack.ID {
	bases, err := w.held.baseFolders(at)
	if err != nil {
		return pack.ID{}
	}
	e, _ := pack.FindEntry(bases[0], name)
	return e.ID
}

// mayBeLost is [cache.beginWalk]'s guard for files that no walk has seen. If a
// power cut came before this boot, it came after the last write that the index
// knows of from then, and cost nothing much older.
func (w *walker) mayBeLost(st fsguard.Stat) bool {
	if st.Ctime >= w.booted {
		return false
	}
	last, _ := w.lastWrite.get(func() (int64, error) {
		last := w.indexWritten()
		if last < w.booted {
			return last, nil
		}
		last = 0
		for e := range w.top.index().All() {
			if e.Stat.Ctime < w.booted {
				last = max(last, e.Stat.Ctime)
			}
		}
		return last, nil
	})
	return st.Ctime > last-writeBack.Nanoseconds()
}
