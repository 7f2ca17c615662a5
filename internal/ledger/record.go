package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// version is the format written. Every earlier one is read.
const version = 2

// An Entry is a record before the ledger has taken it.
type Entry struct {
	Run, Who string
	Addr     fsguard.Address
	Kind     string
	Time     time.Time

	// Data marshals to an object without the members "keys" and "drops",
	// which hold the two lists below. Nil is the empty object.
	Data any

	// Keys will lead to this record. One that ends in "/" is a series: the
	// record's seq is appended, as by [SeriesKey]. Drops are whole keys that
	// will lead nowhere. A key in both lists is set.
	Keys, Drops []string
}

// A Record is one line of the ledger.
type Record struct {
	V    int
	Run  string
	Seq  uint64
	Prev string
	Time time.Time
	Who  string
	Addr fsguard.Address // as written, so not known to be valid
	Kind string
	Data json.RawMessage

	Keys, Drops []string // as in the Entry
}

// Decode unmarshals the record's data.
func (r Record) Decode(into any) error {
	if err := json.Unmarshal(r.Data, into); err != nil {
		return errs.New(errs.Corrupt, "ledger record %d (%q) has unexpected data: %w", r.Seq, r.Kind, err).
			WithHint(corruptHint)
	}
	return nil
}

// SeriesKey returns the key that the record at seq has in a series. Such keys
// sort as their records do.
func SeriesKey(series string, seq uint64) string {
	const zeros = "00000000000000000000"
	digits := strconv.FormatUint(seq, 10)
	return series + zeros[len(digits):] + digits
}

// indexIn notes the effect of r, which lies at p, on the keys.
func (r Record) indexIn(keys map[string]extent, p extent) {
	for _, key := range r.Drops {
		keys[key] = extent{}
	}
	for _, key := range r.Keys {
		if strings.HasSuffix(key, "/") {
			key = SeriesKey(key, r.Seq)
		}
		keys[key] = p
	}
}

// encode returns the line, without its newline, that puts e after prev.
func (e Entry) encode(prev tip) ([]byte, error) {
	data, err := e.encodeData()
	if err != nil {
		return nil, errs.New(errs.Invalid, "cannot record %q: %w", e.Kind, err)
	}
	b := make([]byte, 0, 256+len(data))
	b = appendString(fmt.Appendf(b, `{"v":%d,"run":`, version), e.Run)
	b = fmt.Appendf(b, `,"seq":%d,"prev":"%s","t":%d,"who":`, prev.count, prev.head, e.Time.UnixMilli())
	b = appendString(b, e.Who)
	if e.Addr != "" {
		b = appendString(append(b, `,"addr":`...), string(e.Addr))
	}
	b = appendString(append(b, `,"kind":`...), e.Kind)
	return fmt.Appendf(b, `,"data":%s}`, data), nil
}

func (e Entry) encodeData() ([]byte, error) {
	data := []byte("{}")
	if e.Data != nil {
		var err error
		data, err = json.Marshal(e.Data)
		if err != nil {
			return nil, err
		}
	}
	clash := false
	if !members(data, func(name, _ []byte) { clash = clash || string(name) == "keys" || string(name) == "drops" }) {
		return nil, errors.New("its data is not an object")
	}
	if clash {
		return nil, errors.New(`its data has a member named "keys" or "drops"`)
	}
	return withList(withList(data, "keys", e.Keys), "drops", e.Drops), nil
}

// parseRecord reads a line. It leaves most of the data unexamined, and the
// record shares that memory with the line.
func parseRecord(line []byte) (Record, error) {
	var v, run, seq, prev, t, who, addr, kind, data []byte
	isObject := members(line, func(name, value []byte) {
		switch string(name) {
		case "v":
			v = value
		case "run":
			run = value
		case "seq":
			seq = value
		case "prev":
			prev = value
		case "t":
			t = value
		case "who":
			who = value
		case "addr":
			addr = value
		case "kind":
			kind = value
		case "data":
			data = value
		}
	})
	if !isObject {
		return Record{}, errors.New("it is not a JSON object")
	}

	var bad string
	check := func(name string, ok bool) {
		if !ok && bad == "" {
			bad = name
		}
	}
	text := func(name string, value []byte) string {
		s, ok := unquote(value)
		check(name, ok)
		return s
	}
	r := Record{Data: data}
	var err error
	r.V, err = strconv.Atoi(string(v))
	check("v", err == nil && r.V >= 1)
	if r.V > version {
		return Record{}, errs.New(errs.Unsupported, "format %d is newer than this program reads", r.V).
			WithHint("upgrade sprawl")
	}
	r.Seq, err = strconv.ParseUint(string(seq), 10, 64)
	check("seq", err == nil)
	ms, err := strconv.ParseInt(string(t), 10, 64)
	check("t", err == nil)
	r.Time = time.UnixMilli(ms).UTC()
	r.Run, r.Prev, r.Who, r.Kind = text("run", run), text("prev", prev), text("who", who), text("kind", kind)
	if addr != nil && string(addr) != "null" {
		r.Addr = fsguard.Address(text("addr", addr))
	}
	check("data", data != nil)
	if bad != "" {
		return Record{}, fmt.Errorf("%q is missing or malformed", bad)
	}
	members(data, func(name, value []byte) {
		switch string(name) {
		case "keys":
			r.Keys = stringList(value)
		case "drops":
			r.Drops = stringList(value)
		}
	})
	return r, nil
}
