package scan

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"
)

const databaseHeader = "SQLite format 3\x00"

func TestATokenIsFoundBetweenTheColumnsOfADatabaseRow(t *testing.T) {
	s, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, token := range []string{"ghp_" + "x7Qm2Lp9Zr4Tb8Kc1Vn6Hd3Wf5Js0YgA2eUo", "AKIA" + "Q7M2LP5ZR4TB6KC3"} {
		for _, row := range []string{"bob" + token, "bob" + token + "admin", "bob@example.org" + token + "2024-01-02"} {
			for header, want := range map[string]int{databaseHeader: 1, "\x37\x7f\x06\x82": 1, "\x7fELF": 0} {
				content := []byte(header + "\x00\x04\x13\x1d" + row + "\x00")
				streamed, err := s.Reader("app.db", bytes.NewReader(content))
				if whole := s.Bytes("app.db", content); err != nil || len(whole) != want || len(streamed) != want {
					t.Errorf("%q: %v and %v, %v", content, whole, streamed, err)
				}
			}
		}
	}
}

func TestATokenThatStartsARowIsFoundBeforeALongColumn(t *testing.T) {
	s, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	row := "AKIA" + "Q7M2LP5ZR4TB6KC3" + strings.Repeat("a1", neighbourColumns)
	if found := s.Bytes("app.db", []byte(databaseHeader+"\x04\x13"+row)); len(found) != 1 {
		t.Fatal(found)
	}
}

func TestEncodedDataInADatabaseIsNoToken(t *testing.T) {
	s, err := New(Options{})
	if err != nil {
		t.Fatal(err)
	}
	content, random := []byte(databaseHeader), rand.NewChaCha8([32]byte{})
	for i := range 4000 {
		value := make([]byte, 3000)
		_, _ = random.Read(value)
		encoding := [...]*base64.Encoding{base64.StdEncoding, base64.URLEncoding}[i%2]
		content = encoding.AppendEncode(append(content, "\x00\x04\x13"...), value)
	}
	inDatabase, elsewhere := s.Bytes("app.db", content), s.Bytes("app.db", content[1:])
	if len(inDatabase) != len(elsewhere) {
		t.Fatalf("%v, and in another file %v", inDatabase, elsewhere)
	}
}
