package fsguard_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/go-git/go-billy/v5"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Every method is called on a zero and on a real receiver, with zero arguments
// and then with a name for each string.
func TestZeroValuesAndEmptyRequestsNeverPanic(t *testing.T) {
	t.Chdir(t.TempDir()) // where a zero Store works
	root, batch := workspace(t, tree{"x": "text"})
	for _, receiver := range []any{
		new(fsguard.Root), new(fsguard.Batch), new(fsguard.Dir), new(fsguard.Handle), new(fsguard.Store),
		new(fsguard.Syncer), new(fsguard.Lock), new(fsguard.Mapping), new(fsguard.Address),
		new(fsguard.Store).Filesystem(), new(fsguard.Root).NewBatch(), batch, fsguard.OpenStore(t.Context(), root.Path()).Sub("store"),
	} {
		for method, bound := range reflect.ValueOf(receiver).Methods() {
			for _, text := range []string{"", "x"} {
				func() {
					defer func() {
						if p := recover(); p != nil {
							t.Errorf("%T.%s with %q: %v", receiver, method.Name, text, p)
						}
					}()
					for _, result := range bound.Call(emptyArguments(t.Context(), bound.Type(), text)) {
						closeResult(result)
					}
				}()
			}
		}
	}
}

func emptyArguments(ctx context.Context, method reflect.Type, text string) (args []reflect.Value) {
	for kind := range method.Ins() {
		arg := reflect.New(kind).Elem()
		if kind.Kind() == reflect.String {
			arg.SetString(text)
		} else if kind == reflect.TypeFor[context.Context]() {
			arg.Set(reflect.ValueOf(ctx))
		}
		args = append(args, arg)
	}
	if method.IsVariadic() {
		return args[:len(args)-1]
	}
	return args
}

func closeResult(result reflect.Value) {
	if result.IsZero() {
		return
	}
	switch open := result.Interface().(type) {
	case billy.File:
		_ = open.Close()
	case *fsguard.Handle:
		_ = open.Close()
	case *fsguard.Lock:
		_ = open.Unlock()
	case *fsguard.Syncer:
		open.Close()
	}
}
