package fleet

import (
	"strings"
	"testing"
)

func TestAdvise(t *testing.T) {
	for _, c := range []struct{ message, text, action string }{
		{"a gap; run `syphon reload FILE dbo.t`", "a gap; use “Reload” for dbo.t", "reload"},
		{"Run `syphon check FILE`, or `syphon verify --repair FILE dbo.t`", "Use “Check”, or “Repair” for dbo.t", "repair"},
		{"run `syphon reload FILE --all`", "use “Reload”", "reload"},
		{"run `syphon resume --accept FILE dbo.t`", "use “Accept” for dbo.t", "accept"},
		{"run `syphon selftest FILE` first", "use “Run selftest” first", "selftest"},
		// The pages have nothing for these.
		{"run `syphon setup --print FILE`", "run `syphon setup --print FILE`", ""},
		{"run `syphon teardown FILE --target b`", "run `syphon teardown FILE --target b`", ""},
	} {
		if text, action := Advise(c.message); text != c.text || action != c.action {
			t.Errorf("%s became %q, %q", c.message, text, action)
		}
	}
}

func FuzzAdvise(f *testing.F) {
	f.Add("run `syphon reload FILE dbo.t`")
	f.Fuzz(func(t *testing.T, message string) {
		if text, action := Advise(message); !strings.Contains(message, "`") && (text != message || action != "") {
			t.Errorf("%q, which advises nothing, became %q, %q", message, text, action)
		}
	})
}
