package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/errs"
)

// maxBody has room to name every file that a large step changed.
const maxBody = 4 << 20

// fields maps the names that a body may have to where their values go.
type fields map[string]any

// decode reads one flat JSON object, or nothing. It goes by tokens because
// json.Unmarshal lets a field repeat and takes its name in any case.
func (f fields) decode(body io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(body, maxBody+1))
	switch {
	case err != nil:
		return errs.New(errs.Invalid, "the body did not arrive whole").WithHint("send the request again")
	case len(data) > maxBody:
		return errs.New(errs.Invalid, "the body is over %d MiB", maxBody>>20).WithHint("name a folder instead of each file in it")
	case len(data) == 0:
		return nil
	}
	// Windows editors and shells begin a saved body with a byte order mark.
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !utf8.Valid(data) {
		return errs.New(errs.Invalid, "the body is not UTF-8").WithHint(`write a path's stray bytes as \udc80 to \udcff`)
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return errs.New(errs.Invalid, "the body is not one JSON value: %w", err).WithHint("send one object and nothing after it")
	}
	// The syntax is sound from here on, so no token fails.
	dec := json.NewDecoder(bytes.NewReader(data))
	if first, _ := dec.Token(); first != json.Delim('{') {
		return errs.New(errs.Invalid, "the body is not a JSON object").WithHint("send {} if there is nothing to say")
	}
	seen := map[string]bool{}
	for dec.More() {
		token, _ := dec.Token()
		name, _ := token.(string)
		if f[name] == nil {
			return errs.New(errs.Invalid, "unknown field %q", name).WithHint("this route takes %s", strings.Join(slices.Sorted(maps.Keys(f)), ", "))
		}
		if seen[name] {
			return errs.New(errs.Invalid, "the field %q is given twice", name).WithHint("give it once")
		}
		seen[name] = true
		if err := dec.Decode(f[name]); err != nil {
			if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				err = errors.New("it cannot take this " + mismatch.Value)
			}
			return errs.New(errs.Invalid, "the field %q: %w", name, err).WithHint("openapi.json gives each field's type")
		}
	}
	return nil
}

// read decodes the body into f, with the fields that every body may have: who
// is acting, and the operation key, which a header may give instead.
func (c *call) read(key *string, f fields) error {
	maps.Copy(f, fields{"operation_key": key, "actor": &c.who.Actor, "model": &c.who.Model, "effort": &c.who.Effort})
	if err := f.decode(c.Body); err != nil {
		return err
	}
	for _, header := range c.Header.Values("Idempotency-Key") {
		*key = cmp.Or(*key, header)
		if *key != header {
			return errs.New(errs.Invalid, "operation_key and the Idempotency-Key header disagree").WithHint("send one of them, or the same key in both")
		}
	}
	return nil
}

// readConfirmed is read for a request that has to say it is meant.
func (c *call) readConfirmed(key *string, f fields) error {
	var confirm bool
	f["confirm"] = &confirm
	if err := c.read(key, f); err != nil || confirm {
		return err
	}
	return errs.New(errs.Invalid, "the request is not confirmed").WithHint(`preview it, then send it with "confirm": true`)
}

func required(name, value string) error {
	if value == "" {
		return errs.New(errs.Invalid, "%s is missing", name).WithHint("openapi.json says what each route needs")
	}
	return nil
}
