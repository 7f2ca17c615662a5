package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/internal/engine"
)

// An ageFlag is a positive duration, which may also be in days or weeks.
type ageFlag struct{ value *time.Duration }

func (ageFlag) Type() string { return "AGE" }

func (f ageFlag) String() string {
	if *f.value == 0 {
		return ""
	}
	return f.value.String()
}

func (f ageFlag) Set(text string) (err error) {
	*f.value, err = engine.ParseAge(text)
	return err
}

// A sizeFlag is a number of bytes, written as in git config.
type sizeFlag struct{ value *int64 }

func (sizeFlag) Type() string     { return "SIZE" }
func (f sizeFlag) String() string { return strconv.FormatInt(*f.value, 10) }

func (f sizeFlag) Set(text string) error {
	digits := strings.TrimRight(text, "kmgKMG")
	shift, known := map[string]int{"": 0, "k": 10, "m": 20, "g": 30}[strings.ToLower(text[len(digits):])]
	n, err := strconv.ParseInt(digits, 10, 63-shift)
	if err != nil || !known || n <= 0 {
		return fmt.Errorf("%q is not a size such as 500k, 64m or 2g", text)
	}
	*f.value = n << shift
	return nil
}
