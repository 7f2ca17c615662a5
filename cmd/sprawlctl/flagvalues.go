package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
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

func (f ageFlag) Set(text string) error {
	age, err := time.ParseDuration(text)
	for suffix, hours := range map[string]float64{"d": 24, "w": 7 * 24} {
		if number, found := strings.CutSuffix(text, suffix); found {
			n, _ := strconv.ParseFloat(number, 64) // 0 is refused below
			age, err = time.ParseDuration(fmt.Sprintf("%fh", n*hours))
		}
	}
	if err != nil || age <= 0 {
		return fmt.Errorf("%q is not an age such as 12h, 30d or 8w", text)
	}
	*f.value = age
	return nil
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
