package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// setScalar parses text into v, within the limits of the field's tag.
func setScalar(v reflect.Value, text string, f field) error {
	word := strings.ToLower(strings.TrimSpace(text))
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		return setBounded(v, word, f, parseDuration)
	case v.Type() == reflect.TypeFor[Size]():
		return setBounded(v, word, f, parseSize)
	case v.Kind() == reflect.Int:
		return setBounded(v, word, f, parseInt)
	case v.Kind() == reflect.Bool:
		on := slices.Contains([]string{"true", "yes", "on"}, word)
		if !on && !slices.Contains([]string{"false", "no", "off"}, word) {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		v.SetBool(on)
	case f.tag.Get("oneof") != "":
		allowed := strings.Fields(f.tag.Get("oneof"))
		if !slices.Contains(allowed, word) {
			return fmt.Errorf("%q is not one of %s", text, strings.Join(allowed, ", "))
		}
		v.SetString(word)
	default:
		v.SetString(text)
	}
	return nil
}

func setBounded(v reflect.Value, text string, f field, parse func(string) (int64, error)) error {
	n, err := parse(text)
	if err != nil {
		return err
	}
	if from, to, bounded := strings.Cut(f.tag.Get("range"), " "); bounded {
		low, lowErr := parse(from)
		high, highErr := parse(to)
		if err := errors.Join(lowErr, highErr); err != nil {
			return err
		}
		if n < low || n > high {
			return fmt.Errorf("%s is out of range; give %s to %s", text, from, to)
		}
	}
	v.SetInt(n)
	return nil
}

func parseInt(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number, such as 5000", text)
	}
	return n, nil
}

// parseDuration reads Go's durations, and whole days as 7d.
func parseDuration(text string) (int64, error) {
	compact := strings.ReplaceAll(text, " ", "")
	if days, ok := strings.CutSuffix(compact, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return int64(n) * int64(24*time.Hour), nil
		}
	}
	d, err := time.ParseDuration(compact)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration with a unit, such as 500ms, 30s, 24h or 7d", text)
	}
	return int64(d), nil
}
