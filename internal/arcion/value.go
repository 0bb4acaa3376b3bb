package arcion

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// placeholders are the words that the manual prints for the reader to replace.
var placeholders = strings.Fields(`HOSTNAME PORT_NUMBER DATABASE_NAME USERNAME PATH_TO_TRUSTSTORE PATH_TO_KEYSTORE
	SYBASE_SETUP_DIRECTORY OCS_DIRECTORY_NAME`)

// managedSecret starts a value that Replicant fetches from a secrets manager.
const managedSecret = "arcion-sm://"

// section returns a child that has keys.
func (im *importer) section(parent *setting, key string) *setting {
	s := parent.get(key)
	if s != nil && s.kind != mapping {
		im.fail(s, "takes keys with values, each indented below it as `key: value`")
		return nil
	}
	return s
}

// text is a setting's value, or "" if it has none to carry.
func (im *importer) text(s *setting) string {
	switch {
	case s == nil:
	case s.kind == mapping && len(s.children) == 1 && s.children[0].kind == blank && strings.Contains(s.children[0].key, "|"):
		s.takeAll() // such as {BCP|QUERY}, which YAML takes for a mapping
		im.note(ToDo, s, "is still the manual's choice of values, so the default is taken")
	case s.kind != scalar:
		im.fail(s, "takes a single value; quote it if it holds brackets or a colon")
	case isManaged(s):
		im.note(ToDo, s, "is kept in a secrets manager, and so is not carried; add its value")
	case strings.ContainsFunc(strings.TrimSpace(s.text), unicode.IsControl):
		im.fail(s, "has a line break or another control character; remove it")
	default:
		if slices.Contains(placeholders, s.text) {
			im.note(ToDo, s, "is still the manual's placeholder, %s; put the real value in its place", s.text)
		}
		return strings.TrimSpace(s.text)
	}
	return ""
}

func isManaged(s *setting) bool { return s != nil && strings.HasPrefix(s.text, managedSecret) }

// variable returns a reference to an environment variable, which is to hold a setting's value.
func (im *importer) variable(s *setting, name string) string {
	s.takeAll()
	im.variables = append(im.variables, name)
	im.note(ToDo, nil, "set the environment variable %s to the value of %s", name, s.path)
	return "${env:" + name + "}"
}

// secret never looks at the value.
func (im *importer) secret(s *setting, key, variable string) {
	if s != nil {
		im.set(key, im.variable(s, variable))
	}
}

// flag reports a setting's truth, and whether it has one.
func (im *importer) flag(s *setting) (on, given bool) {
	switch word := strings.ToLower(im.text(s)); word {
	case "":
		return false, false
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
	default:
		im.fail(s, "must be true or false")
	}
	return false, true
}

// wholeNumber has no leading zero, since YAML would read that as octal.
var wholeNumber = regexp.MustCompile(`^[-+]?(0|[1-9][\d_]*)$`)

func (im *importer) number(s *setting) (n int64, given bool) {
	text := im.text(s)
	if text == "" || slices.Contains(placeholders, text) {
		return 0, false
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	if err != nil || !wholeNumber.MatchString(text) || n < 0 {
		im.fail(s, "must be a whole number from 0 to 2147483647 with no leading zero, such as 10000 or 10_000")
		return 0, false
	}
	return n, true
}

// count carries a number to some keys, within their bounds. It returns what it set, or 0.
func (im *importer) count(s *setting, least, most int64, keys ...string) int64 {
	n, given := im.number(s)
	if !given {
		return 0
	}
	fit := min(max(n, least), most)
	if fit != n {
		im.note(Differs, s, "%d becomes %d, the nearest that %s takes", n, fit, keys[0])
	}
	for _, key := range keys {
		im.set(key, strconv.FormatInt(fit, 10))
	}
	return fit
}

// duration is count for a number of some unit of time.
func (im *importer) duration(s *setting, unit, least, most time.Duration, keys ...string) {
	n, given := im.number(s)
	if !given {
		return
	}
	d := time.Duration(n) * unit
	fit := min(max(d, least), most)
	if fit != d {
		im.note(Differs, s, "%s becomes %s, the nearest that %s takes", spell(d), spell(fit), keys[0])
	}
	for _, key := range keys {
		im.set(key, spell(fit))
	}
}

func spell(d time.Duration) string {
	if d%time.Second == 0 {
		return strconv.FormatInt(int64(d/time.Second), 10) + "s"
	}
	return strconv.FormatInt(d.Milliseconds(), 10) + "ms"
}
