package ltl

// Micros converts a DateTime or Date of the years 1 to 9999 to microseconds
// since 1970, in no zone, and a Time to microseconds since midnight.
func (v Value) Micros() (int64, bool) {
	const dateSize = len("20261020")
	switch {
	case v.Type == Time:
		return parseClock(v.Raw)
	case v.Type == Date && len(v.Raw) == dateSize:
		return parseDate(v.Raw)
	case v.Type == DateTime && len(v.Raw) > dateSize && v.Raw[dateSize] == ' ':
		date, dateOK := parseDate(v.Raw)
		if clock, ok := parseClock(v.Raw[dateSize+1:]); ok && dateOK {
			return date + clock, true
		}
	}
	return 0, false
}

// parseDate reads the first eight bytes, as in 20261020.
func parseDate(text []byte) (int64, bool) {
	year, month, day := number(text[:4]), number(text[4:6]), number(text[6:8])
	if year < 1 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	leap := year%4 == 0 && (year%100 != 0 || year%400 == 0)
	days, nextMonth := daysBefore[month-1]+day-1, daysBefore[month]
	if leap && month > 2 {
		days++
	}
	if leap && month >= 2 {
		nextMonth++
	}
	if days >= nextMonth {
		return 0, false
	}
	const daysTo1970, microsPerDay = 719162, 86400e6
	past := year - 1
	return int64(past*365+past/4-past/100+past/400+days-daysTo1970) * microsPerDay, true
}

// daysBefore counts the days of a common year that precede each month.
var daysBefore = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// parseClock reads 13:45:56:123 or 13:45:56.123456.
func parseClock(text []byte) (int64, bool) {
	if len(text) < len("13:45:56.1") || text[2] != ':' || text[5] != ':' {
		return 0, false
	}
	// To ASE, what follows a colon counts milliseconds and is not a fraction.
	// With three digits, that is the same.
	places := len(text[9:])
	if places > 6 || text[8] != '.' && (text[8] != ':' || places != 3) {
		return 0, false
	}
	hour, minute, second, fraction := number(text[:2]), number(text[3:5]), number(text[6:8]), number(text[9:])
	if min(hour, minute, second, fraction) < 0 || hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	for ; places < 6; places++ {
		fraction *= 10
	}
	return int64((hour*60+minute)*60+second)*1e6 + int64(fraction), true
}

// number reads a few digits, and returns -1 for anything else.
func number(digits []byte) (n int) {
	for _, c := range digits {
		if c-'0' > 9 {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}
