package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/config"
)

func draft(t testing.TB, text string) *config.Document {
	t.Helper()
	d, err := config.ParseDocument([]byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%.2000s", err, text)
	}
	return d
}

func asJSON(t testing.TB, d *config.Document) string {
	t.Helper()
	data, err := json.Marshal(d)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want %q", err, want)
	}
}

const untidy = `# a comment
Tables:
  - &shared {name: a, exclude: secret, rename: {ID: "null"}, site: {column: s, value: 1}}
  - {<<: *shared, name: b, trim: Yes, site: {value: 2}, where: }
  - name: "*"
hooks: {after_copy: "analyze;\n\nvacuum", before_copy: [{source: x}]}
targets: ["sqlite:a", {connections: 1_0, URL: "${env:PG}"}]
source: {tls: {mode: off}, url: "ase://u:007@h/d", poll: 1s}
`

func TestDocument_Forms(t *testing.T) {
	d := draft(t, untidy)
	wantText(t, string(d.YAML()), `source:
  url: ase://u@h/d
  password: "007"
  tls:
    mode: off
  poll: 1s
targets:
  - sqlite:a
  - url: ${env:PG}
    connections: 1_0
hooks:
  before_copy:
    - source: x
  after_copy:
    - |-
      analyze;

      vacuum
tables:
  - name: a
    exclude:
      - secret
    rename:
      ID: "null"
    site:
      column: s
      value: "1"
  - name: b
    exclude:
      - secret
    rename:
      ID: "null"
    trim: Yes
    site:
      column: s
      value: "2"
  - "*"
`)
	wantText(t, asJSON(t, d), `{"source":{"url":"ase://u@h/d","password":"007","tls":{"mode":"off"},"poll":"1s"},`+
		`"targets":[{"url":"sqlite:a"},{"url":"${env:PG}","connections":10}],"hooks":{"before_copy":[{"source":"x"}],"after_copy":[{"target":"analyze;\n\nvacuum"}]},`+
		`"tables":[{"name":"a","exclude":["secret"],"rename":{"ID":"null"},"site":{"column":"s","value":"1"}},`+
		`{"name":"b","exclude":["secret"],"rename":{"ID":"null"},"trim":true,"site":{"column":"s","value":"2"}},{"name":"*"}]}`)
	wantText(t, asJSON(t, draft(t, string(config.NewDocument().YAML()))), "{}")
}

func TestDocument_MeansWhatTheFileDid(t *testing.T) {
	want, got := parse(t, sample), parse(t, string(draft(t, asJSON(t, draft(t, sample))).YAML()))
	for i := range got.Tables {
		got.Tables[i].Line = want.Tables[i].Line
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDocument_JSONOfOtherPrograms(t *testing.T) {
	var d config.Document
	if err := json.Unmarshal([]byte("{\r\n\t\"name\" :\"a\\/b \\ud83d\\ude00\\u00e9\",\n\t\"copy\":{\"readers\":2},\"source\":null,\n\t\"tables\":\n\t[\n\t\t\"t\"\n\t]\n}"), &d); err != nil {
		t.Fatal(err)
	}
	wantText(t, asJSON(t, &d), `{"name":"a/b 😀é","copy":{"readers":2},"tables":[{"name":"t"}]}`)
}

func TestParseDocument_Errors(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\nsource: {pasword: hunter2}": `line 2: unknown key "pasword"`,
		`{"copy": {"readers": "many"}}`:       "not a whole number",
		"targets: [a, b, c, d, e]":            "at most 4 targets",
		"- a":                                 "not a pipeline file",
		strings.Repeat(" ", 1<<20+1):          "limit of 1 MiB",
		"name: &a " + strings.Repeat("x", 100_000) + "\ntables: [" + strings.Repeat("*a, ", 1000) + "]": "limit of 1 MiB",
	} {
		_, err := config.ParseDocument([]byte(text))
		wantRefusal(t, err, want)
	}
}

func TestDocument_Edit(t *testing.T) {
	d := config.NewDocument()
	d.Set("sqlite:a", "targets", "0", "url")
	d.Set("sqlite:b", "targets", "1")
	d.Set("skipped", "targets", "3", "url")
	d.Set("skipped", "except", "1")
	d.Set("3", "targets", "1", "kafka", "topics", "partitions")
	d.SetList([]string{"a", "b", "c"}, "tables")
	d.SetList([]string{"id"}, "tables", "2", "key")
	d.Set("x", "tables", "2", "rename", "ID")
	d.Set("verify", "source", "tls", "mode")
	before := d.Clone()
	wantText(t, fmt.Sprint(d.Len("targets"), d.Len("tables", "2"), d.Len("copy"), d.Get("targets", "1", "url"), d.Get("tables", "9", "name")), "2 3 0sqlite:b")
	d.Delete("tables", "0")
	d.Delete("tables", "7")
	d.Delete("targets", "1", "kafka", "topics", "partitions")
	d.Set("", "source", "tls", "mode")
	wantText(t, asJSON(t, d), `{"targets":[{"url":"sqlite:a"},{"url":"sqlite:b"}],"tables":[{"name":"b"},{"name":"c","key":["id"],"rename":{"ID":"x"}}]}`)
	wantText(t, before.Get("tables", "0", "name")+before.Get("source", "tls", "mode"), "averify")

	d.Set("1", "source", "pasword")
	_, err := config.ParseDocument(d.YAML())
	wantRefusal(t, err, `did you mean "password"`)
}

func TestDocument_SameHooks(t *testing.T) {
	const top, a, b = "hooks: {after_copy: x}\n", "{name: a, hooks: {before_copy: y}}", "b"
	stored := draft(t, top+"tables: ["+a+", "+b+"]")
	for text, same := range map[string]bool{
		top + "tables: [c, b, {name: a, key: id, hooks: {before_copy: [{target: y}]}}]": true,
		top + "tables: [b]":                                            true,
		top + "tables: [a]":                                            false,
		top + "tables: [" + a + ", " + a + "]":                         false,
		top + "tables: [{name: b, hooks: {before_copy: y}}]":           false,
		top + "tables: [{name: a, hooks: {after_copy: y}}]":            false,
		top + "tables: [{name: a, hooks: {before_copy: {source: y}}}]": false,
		"tables: [" + a + "]":                                          false,
	} {
		if draft(t, text).SameHooks(stored) != same {
			t.Errorf("%s: want %v", text, same)
		}
	}
	if stored.SameHooks(nil) || !draft(t, "hooks: {after_copy: []}\ntables: a").SameHooks(nil) {
		t.Error("no document must count as one with no hooks")
	}
}

func FuzzDocument_KeepsText(f *testing.F) {
	for _, text := range []string{
		"007", "null", "~", "a: b", "a #b", "a:", " a ", "'", `"\`, "<<", "- a", "*", "&a", "!!str", "|", "1e3", "---", "é\u0085\u2028\ufeff\x00\x7f\t😀",
		"a\r\nb", "a\n", "a\n\n", "a\n  b\n#c\n---\n", "\na", "a \nb", "{a}", "a, b", "sqlite:a sqlite:b", privateKey,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.TrimSpace(text) == "" || len(text) > 10_000 {
			t.Skip()
		}
		paths := [][]string{{"source", "password"}, {"tables", "0", "name"}, {"tables", "1", "rename", text}, {"tables", "1", "key", "0"}, {"site", "value"}}
		d := config.NewDocument()
		for _, path := range paths {
			d.Set(text, path...)
		}
		for _, form := range []string{string(d.YAML()), asJSON(t, d)} {
			again := draft(t, form)
			for _, path := range paths {
				if got := again.Get(path...); got != text {
					t.Fatalf("%q is %q, not %q, in:\n%s", path, got, text, form)
				}
			}
		}
	})
}

func FuzzParseDocument(f *testing.F) {
	f.Add(sample)
	f.Add(untidy)
	f.Add(`{"target": {"url": "postgres://u:p@h/d?sslpassword=x", "tls": {"key": "a\nb"}}, "targets": ["kafka://u:p@a,b", "x:y"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := config.ParseDocument([]byte(text))
		if _, ok := errors.AsType[*config.Error](err); ok {
			return
		}
		want := asJSON(t, d)
		wantText(t, asJSON(t, draft(t, string(d.YAML()))), want)
		wantText(t, asJSON(t, draft(t, want)), want)
		// Targets that differ in nothing but their secrets cannot be told apart.
		if masked := draft(t, asJSON(t, d.Masked())); masked.Restore(d) != nil && !strings.Contains(want, config.Kept) && d.Len("targets") == 0 {
			t.Fatalf("cannot restore %s", want)
		}
	})
}
