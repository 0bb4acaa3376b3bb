package datum

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Lengths of time, in microseconds.
const (
	Second = 1_000_000
	Minute = 60 * Second
	Day    = 24 * 60 * Minute
)

const unixEpoch = 25567 * Day

// FromTime returns the reading of t's wall clock.
func FromTime(t time.Time) Value {
	_, offset := t.Zone()
	return Value{N: t.UnixMicro() + unixEpoch + int64(offset)*Second}
}

// Time returns a date or time, in UTC.
func (v Value) Time() time.Time { return time.UnixMicro(v.N - unixEpoch).UTC() }

// Split returns the days since 1900-01-01 and the microseconds since midnight.
func (v Value) Split() (days, micros int64) {
	days, micros = v.N/Day, v.N%Day
	if micros < 0 {
		return days - 1, micros + Day
	}
	return days, micros
}

// Ticks rounds microseconds to three-hundredths of a second.
func Ticks(micros int64) int64 { return (micros*3 + 5000) / 10000 }

func tickMicros(ticks int64) int64 { return ticks * 10 / 3 * 1000 }

// Days since 1900-01-01.
const (
	firstDate     = -693595 // 0001-01-01
	firstDateTime = -53690  // 1753-01-01
	lastSmallDate = 65535   // 2079-06-06
	lastDate      = 2958463 // 9999-12-31
)

// FitTime rounds a date or time to what a kind can hold, and reports whether it is in range.
func FitTime(v Value, k Kind) (Value, bool) {
	days, micros := v.Split()
	first, last := int64(firstDate), int64(lastDate)
	switch k {
	case Time:
		return Value{N: tickMicros(Ticks(micros)) % Day}, true
	case BigTime:
		return Value{N: micros}, true
	case Date:
		micros = 0
	case SmallDateTime:
		first, last, micros = 0, lastSmallDate, (Ticks(micros)+9000)/18000*Minute
	case DateTime:
		first, micros = firstDateTime, tickMicros(Ticks(micros))
	}
	v.N = days*Day + micros
	return v, v.N >= first*Day && v.N < (last+1)*Day
}

var (
	clockPattern = regexp.MustCompile(`(?i)(?:^|[ T])(\d{1,2})(?::(\d{1,2})(?::(\d{1,2})(?:([.:])(\d{1,6}))?)? *([ap]m)?| *([ap]m))$`)
	datePattern  = regexp.MustCompile(`^(\w+)(?:[-/.]|,? +)(\w+)(?:[-/.]|,? +)(\d+)$`)
)

func atoi(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil && s != "" {
		return -1
	}
	return n
}

// parseTime reads a date, a time or both. order is that of the parts of a date written in figures.
func parseTime(s, order string) (Value, bool) {
	s = strings.TrimSpace(s)
	var micros int64
	if m := clockPattern.FindStringSubmatch(s); m != nil {
		hour, minute, second, fraction := atoi(m[1]), atoi(m[2]), atoi(m[3]), atoi((m[5] + "000000")[:6])
		if m[4] == ":" && len(m[5]) <= 3 { // after a colon, the digits count milliseconds
			fraction = atoi(m[5]) * 1000
		}
		switch half := strings.ToLower(m[6] + m[7]); {
		case half == "am" && hour == 12:
			hour = 0
		case half == "pm" && hour < 12:
			hour += 12
		}
		if hour > 23 || minute > 59 || second > 59 {
			return Value{}, false
		}
		micros = int64(hour*3600+minute*60+second)*Second + int64(fraction)
		s = strings.TrimSpace(s[:len(s)-len(m[0])])
	}
	if s == "" {
		return Value{N: micros}, true
	}
	year, month, day := dateParts(s, order)
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return Value{N: FromTime(t).N + micros}, year >= 1 && year <= 9999 && int(t.Month()) == month && t.Day() == day
}

func dateParts(s, order string) (year, month, day int) {
	var parts []string
	switch m := datePattern.FindStringSubmatch(s); {
	case m != nil:
		parts = m[1:]
	case len(s) == 8 || len(s) == 6:
		parts, order = []string{s[:len(s)-4], s[len(s)-4 : len(s)-2], s[len(s)-2:]}, "ymd"
	case len(s) == 4:
		parts = []string{s, "1", "1"}
	default:
		return 0, 0, 0
	}
	switch {
	case len(parts[0]) == 4 && atoi(parts[0]) >= 0:
		order = "ymd"
	case atoi(parts[0]) < 0:
		order = "mdy"
	case atoi(parts[1]) < 0:
		order = "dmy"
	}
	part := func(c byte) string { return parts[strings.IndexByte(order, c)] }
	year, month, day = atoi(part('y')), atoi(part('m')), atoi(part('d'))
	for m := time.January; m <= time.December; m++ {
		if strings.EqualFold(part('m'), m.String()) || strings.EqualFold(part('m'), m.String()[:3]) {
			month = int(m)
		}
	}
	if len(part('y')) <= 2 && year >= 0 {
		year = 1950 + (year+50)%100
	}
	return year, month, day
}

// styles gives convert's layouts for the date and the time. Styles below 15 are those above 100 without the century.
var styles = map[int][2]string{
	100: {"Jan _2 2006 ", "~3:04PM"}, 101: {"01/02/2006"}, 102: {"2006.01.02"}, 103: {"02/01/2006"}, 104: {"02.01.2006"},
	105: {"02-01-2006"}, 106: {"02 Jan 2006"}, 107: {"Jan 02, 2006"}, 108: {"", "15:04:05"},
	109: {"Jan _2 2006 ", "~3:04:05|.000PM"}, 110: {"01-02-2006"}, 111: {"2006/01/02"}, 112: {"20060102"},
	23: {"2006-01-02T", "15:04:05"}, 123: {"2006-01-02T", "15:04:05"}, 116: {"Jan _2 2006 ", "15:04:05"},
	117: {"2006/01/02 ", "15:04:05"}, 20: {"", "15:04:05|.000"}, 137: {"", "15:04:05.000000"},
	139: {"Jan _2 2006 ", "15:04:05.000000"}, 140: {"2006-01-02 ", "15:04:05.000000"},
}

// FormatTime prints a date or time in one of convert's styles.
func FormatTime(v Value, k Kind, style int) string {
	layout, ok := styles[style]
	if style >= 0 && style < 15 {
		if layout, ok = styles[style+100]; style != 0 && style != 9 {
			layout[0] = strings.Replace(layout[0], "2006", "06", 1)
		}
	}
	switch {
	case !ok:
		panic(Errorf(281, "%d is not a style number that the simulator knows for converting from %s to a character string.", style, upper(k)))
	case k == Date && layout[0] != "":
		layout = [2]string{strings.TrimRight(layout[0], " T")}
	case k.IsTimeOfDay() && layout[1] != "":
		layout[0] = ""
	}
	// Go's layouts have neither an hour padded with a blank (~) nor a colon before the fraction (|).
	t, pad := v.Time(), " "
	if (t.Hour()+11)%12 >= 9 {
		pad = ""
	}
	return strings.NewReplacer("~", pad, "|.", ":").Replace(t.Format(layout[0] + layout[1]))
}
