package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// series is one figure's measurements, one for each run.
type series []float64

func (s *series) add(v float64) { *s = append(*s, v) }

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over divides run by run, since the two were measured side by side. A series
// of one divides as a constant.
func (s series) over(divisor series) series {
	ratios := make(series, len(divisor))
	for i := range ratios {
		ratios[i] = s[i%len(s)] / divisor[i]
	}
	return ratios
}

func (s series) spread() string {
	return number(slices.Min(s)) + " to " + number(slices.Max(s))
}

// number has three significant digits, or all those of a whole number.
func number(v float64) string {
	if v == math.Trunc(v) || v >= 100 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'f', min(2-int(math.Floor(math.Log10(v))), 2), 64)
}

func short(rows int) string {
	if rows >= 1e6 {
		return fmt.Sprint(float64(rows)/1e6, "M")
	}
	return strconv.Itoa(rows)
}
