package server

import (
	"errors"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestARewindAfterAHookFailedNeedsATargetOrAReview(t *testing.T) {
	f := serve(t, timeline.Options{})
	f.post(checkpoints, "").is(200)
	gittest.Tree{"a.txt": "later\n"}.Write(t, f.dir)
	_ = hook.Remember(t.Context(), "claude", f.dir, errors.New("cannot read "+f.dir)) // it returns the cause

	message := f.get(checkpoints).is(200, "hook_failures.0.host", "claude").at("hook_failures.0.message")
	if strings.Contains(message, f.dir) {
		t.Errorf("%q names a folder of the host", message)
	}
	f.post(checkpoints+"/rewind", "{'confirm':true,'from_present':true}").is(412, "error.code", "E_PRECONDITION")
	digest := f.post(checkpoints+"/preview", "{'from_present':true}").is(200, "hook_failures.0.count", "1").at("digest")
	f.post(checkpoints+"/rewind", "{'confirm':true,'from_present':true,'reviewed_digest':'"+digest+"'}").is(200, "hook_failures.0.count", "1", "change_count", "1")
}
