package ase

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/syphon-cdc/syphon/internal/change"
)

var errDefaultDate = errors.New("it is not a date or time that every session reads alike")

// defaultTimeOfDay matches the end of a string. A fraction after a colon counts thousandths.
var defaultTimeOfDay = regexp.MustCompile(`(?i)(?:^| |T)(\d{1,2}):(\d\d)(?::(\d\d)(?:\.(\d{1,6})|:(\d{1,3}))?)? ?([ap]m)?$`)

// moment reads a string as the column's date, time, or both.
func (c defaultColumn) moment(s string) (string, error) {
	native := c.definition().Native
	s = strings.Join(strings.Fields(s), " ")
	if s == "" && (native == "datetime" || native == "smalldatetime") {
		s = "19000101"
	}
	date, clock, ok := cutDefaultTime(s)
	var day time.Time
	if ok && c.kind() == change.Time {
		day, ok = time.Unix(0, 0), date == "" && s != ""
	} else if ok {
		day, ok = parseDefaultDate(date)
	}
	if !ok {
		return "", errDefaultDate
	}
	switch native {
	case "date":
		ok = clock == 0
	case "smalldatetime":
		ok = clock%time.Minute == 0 && day.Year() >= 1900 && !day.After(time.Date(2079, time.June, 6, 0, 0, 0, 0, time.UTC))
	case "datetime", "time":
		// A tick of 1/300 s reads as .000, .003 or .006, and the last is often written .007.
		if clock%(10*time.Millisecond) == 7*time.Millisecond {
			clock -= time.Millisecond
		}
		rest := clock % (10 * time.Millisecond)
		ok = (rest == 0 || rest == 3*time.Millisecond || rest == 6*time.Millisecond) && day.Year() >= 1753
	}
	if !ok {
		return "", errDefaultUnfit
	}
	var batch change.Batch
	batch.Reset(c.table.Table)
	_, row := batch.AddRow()
	if c.kind() == change.Date {
		row.SetInt(c.index, day.Unix()/86400)
	} else {
		row.SetInt(c.index, day.Add(clock).UnixMicro())
	}
	return string(row.AppendText(nil, c.index)), nil
}

// cutDefaultTime splits off the time of day, if there is one.
func cutDefaultTime(s string) (date string, clock time.Duration, ok bool) {
	m := defaultTimeOfDay.FindStringSubmatch(s)
	if m == nil {
		return s, 0, true
	}
	number := func(digits string) time.Duration {
		n, _ := strconv.Atoi(digits) // the pattern admits only digits, and none is 0
		return time.Duration(n)
	}
	hour, minute, second := number(m[1]), number(m[2]), number(m[3])
	ok = hour < 24 && minute < 60 && second < 60
	if half := strings.ToLower(m[6]); half != "" {
		ok, hour = ok && 1 <= hour && hour <= 12, hour%12
		if half == "pm" {
			hour += 12
		}
	}
	fraction := number((m[4] + "000000")[:6])*time.Microsecond + number(m[5])*time.Millisecond
	return strings.TrimSuffix(s, m[0]), hour*time.Hour + minute*time.Minute + second*time.Second + fraction, ok
}

// defaultDateLayouts has both orders of day and month for each form in
// digits, since `set dateformat` chooses between them.
var defaultDateLayouts = []string{
	"20060102", "2006-1-2", "2006-2-1", "2006/1/2", "2006/2/1", "1/2/2006", "2/1/2006", "1-2-2006", "2-1-2006", "1.2.2006", "2.1.2006",
	"Jan 2 2006", "Jan 2, 2006", "January 2 2006", "January 2, 2006", "2 Jan 2006", "2 January 2006",
}

// parseDefaultDate succeeds if there is exactly one day that s can mean.
func parseDefaultDate(s string) (day time.Time, ok bool) {
	for _, layout := range defaultDateLayouts {
		reading, err := time.Parse(layout, s)
		switch {
		case err != nil || reading.Year() < 1:
		case ok && !reading.Equal(day):
			return day, false
		default:
			day, ok = reading, true
		}
	}
	return day, ok
}
