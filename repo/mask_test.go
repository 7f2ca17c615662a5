package repo_test

import (
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/repo"
)

func TestATitleIsMaskedByGuessButACommitMessageIsNot(t *testing.T) {
	f := start(t, tree{"a": "1"})
	f.write(tree{"a": "2"})
	word := token(1)[len("ghp_"):]
	text := "Use " + word + " and " + token(2)
	saved, err := f.WavePre(f.ctx, repo.Request{Title: text})
	ok(t, err)
	equal(t, saved.Title, "Use [redacted] and [redacted]")
	ok(t, failure(f.Land(f.ctx, repo.LandRequest{Message: text})))
	equal(t, strings.TrimSpace(f.git("log", "-1", "--format=%s")), "Use "+word+" and [redacted]")
}

func TestACallersIdsAreNotMaskedByGuess(t *testing.T) {
	f, id := start(t, tree{"a": "1"}), token(1)[len("ghp_"):]
	saved, err := f.WavePre(f.ctx, repo.Request{Provenance: repo.Provenance{Actor: id, Model: token(2)}})
	ok(t, err)
	equal(t, saved.Actor+" "+saved.Model, id+" [redacted]")
}
