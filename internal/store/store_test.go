package store

import (
	"os"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/owner"
)

func TestMain(m *testing.M) { os.Exit(gittest.Main(m)) }

func TestAWriterWhoseOwnerChangedStillFreesTheLock(t *testing.T) {
	checkout, err := owner.Open(t.Context(), gittest.Repo(t, nil))
	if err != nil {
		t.Fatal(err)
	}
	s := Open(checkout.GitDir, time.Now)
	defer s.Close()
	tx, err := s.Write(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	held := tx.lock // or a finalizer might free it
	tx.ChangeOwner(t.Context(), s)
	if tx.lock != held {
		t.Error("the transaction has lost its lock")
	}
	tx.End()
	next, err := s.shared.Lock(t.Context(), lockFile, 0)
	if err != nil {
		t.Fatal(err)
	}
	_ = next.Unlock()
}
