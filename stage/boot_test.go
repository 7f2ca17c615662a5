package stage

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

func TestTheIndexVouchesForNothingThatAPowerCutMayHaveLost(t *testing.T) {
	file := func(minute int64) fsguard.Stat {
		at := minute*time.Minute.Nanoseconds() + 1
		return fsguard.Stat{Kind: fsguard.File, Mtime: at, Ctime: at}
	}
	const booted = 100
	var draft gitindex.Draft
	for _, minute := range []int64{10, 48, 50, 110} {
		st := file(minute)
		st.Size = 1
		draft.Entries = append(draft.Entries, gitindex.Entry{Path: fmt.Sprint(minute), Mode: filemode.Regular, Stat: st})
	}
	raw, encodeErr := draft.Encode()
	index, err := raw.Decode()
	if encodeErr != nil || err != nil {
		t.Fatal(encodeErr, err)
	}
	for _, c := range []struct {
		index, walked, file int64 // when each was written, or last happened
		vouched             bool
	}{
		{51, 0, 10, true}, {51, 0, 48, false}, {90, 0, 50, true},
		{120, 0, 10, true}, {120, 0, 48, false}, {120, 0, 110, true},
		{90, 20, 10, true}, {90, 20, 50, false},
	} {
		top := &repository{Repository: Repository{IndexStat: file(c.index), AttributesSince: 1}, index: func() *gitindex.Index { return index }}
		w := &walker{Request: Request{Objects: &pack.Store{}}, top: top, booted: file(booted).Ctime, cache: &cache{}}
		w.cache.Walked = c.walked * time.Minute.Nanoseconds()
		w.cache.beginWalk("another mounting", file(130).Ctime)
		vouched := w.mayAskIndex(&visit{repo: top}, &entry{}, file(c.file)) && !w.mayBeLost(file(c.file))
		if vouched != c.vouched {
			t.Errorf("%+v: vouched is %v", c, vouched)
		}
	}
}
