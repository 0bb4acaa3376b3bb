package config

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// namePattern counts characters apart from its expression, in which a count of letters would
// take milliseconds to compile at each start.
type namePattern struct{ characters *regexp.Regexp }

func (p namePattern) MatchString(name string) bool {
	return utf8.RuneCountInString(name) <= 63 && p.characters.MatchString(name)
}

var pipelineName = namePattern{regexp.MustCompile(`^[\pL\pN][\pL\pN_. -]*$`)}

// composed joins letters to the accents that follow them. A name that is valid as it
// stands is left so, since state is stored under it.
func composed(name string) string {
	if pipelineName.MatchString(name) {
		return name
	}
	return norm.NFC.String(name)
}

// finish checks what the decoder cannot, and derives the remaining fields.
// lines says where each key stands.
func (p *Pipeline) finish(in scope, lines map[string]int) error {
	p.Name = composed(strings.TrimSpace(p.Name))
	switch {
	case p.Version != Version:
		return Errorf(lines["version"], "version %d is not one that this Syphon reads; it reads version %d", p.Version, Version)
	case p.Name == "":
		return Errorf(lines["name"], "name is missing; add one, such as `name: orders`")
	case !pipelineName.MatchString(p.Name):
		return Errorf(lines["name"], "name must be at most 63 letters, digits, spaces, dots, dashes and underscores, starting with a letter or digit")
	case p.Source.URL == "":
		return Errorf(lines["source"], "source.url is missing; add one, such as %s", ASE.form())
	case lines["target"] > 0 && lines["targets"] > 0:
		return Errorf(lines["targets"], "targets is in place of target, which is on line %d; move that into the list", lines["target"])
	case lines["targets"] > 0 && len(p.Targets) == 0:
		return Errorf(lines["targets"], "targets is empty; list at least one, such as `- url: postgres://user@host/database`")
	case p.Target.URL == "" && len(p.Targets) == 0:
		return Errorf(lines["target"], noTargetURL)
	case len(p.Tables) == 0:
		return Errorf(lines["tables"], "tables is empty; list at least one, such as `- dbo.orders`")
	}
	if err := resolveReferences("source", &p.Source.URL, &p.Source.Password, in, lines); err != nil {
		return err
	}
	if err := p.Source.finish(in, lines); err != nil {
		return err
	}
	if err := p.finishBCP(in, lines); err != nil {
		return err
	}
	if err := p.finishTargets(in, lines); err != nil {
		return err
	}
	if err := p.checkVerify(lines); err != nil {
		return err
	}
	if err := p.checkLog(in, lines); err != nil {
		return err
	}
	for i := range p.Tables {
		if err := cmp.Or(p.finishTable(&p.Tables[i]), p.finishSite(&p.Tables[i], lines)); err != nil {
			return err
		}
	}
	if err := p.checkHooks(p.Hooks); err != nil {
		return err
	}
	if err := cmp.Or(p.finishExcept(lines), p.confine(in, lines)); err != nil {
		return err
	}
	p.divide()
	return nil
}

func (p *Pipeline) checkVerify(lines map[string]int) error {
	const shortest = 100 * time.Millisecond
	switch v := p.Verify; {
	case v.Every > 0 && p.onlyStreams():
		return Errorf(lines["verify.every"], "verify.every: a %s target cannot be read back; remove the key", p.Target.Kind.product())
	case v.Repair && v.Every == 0:
		return Errorf(lines["verify.repair"], "verify.repair is for the comparisons of verify.every; add that, such as `every: 24h`")
	case v.Every > 0 && v.Every < shortest:
		return Errorf(lines["verify.every"], "verify.every must be at least %s, or 0s for never", shortest)
	case v.Watch > 0 && v.Watch < shortest:
		return Errorf(lines["verify.watch"], "verify.watch must be at least %s, or 0s for never", shortest)
	}
	return nil
}

func (s *Source) finish(in scope, lines map[string]int) error {
	var err error
	if s.Endpoint, err = ParseEndpoint(s.URL); err != nil {
		return Errorf(lines["source.url"], "source.url: %v", err)
	}
	s.Endpoint.Password = cmp.Or(s.Password, s.Endpoint.Password)
	if err := s.finishKind(in, lines); err != nil {
		return err
	}
	if s.Charset != "" {
		if _, err := charset.Lookup(s.Charset); err != nil {
			return Errorf(lines["source.charset"], "source.charset: %v", err)
		}
	}
	return s.TLS.finish("source", in, lines)
}

func (p *Pipeline) finishTable(t *Table) error {
	t.Name, t.Target = strings.TrimSpace(t.Name), strings.TrimSpace(t.Target)
	switch {
	case t.Name == "":
		return Errorf(t.Line, "this table has no name; add one, such as `name: dbo.orders`")
	case t.Columns != nil && len(t.Columns) == 0:
		return Errorf(t.Line, "table %s: columns is empty; list some, or remove the key", t.Name)
	case t.Target != "" && IsPattern(t.Name):
		return Errorf(t.Line, "table %s: a pattern cannot have a target; give that table an entry of its own", t.Name)
	}
	t.Start = cmp.Or(t.Start, p.Start)
	if t.Start == StartNow && p.Source.Capture == CaptureNone {
		return Errorf(t.Line, "table %s: `start: now` with `capture: none` would do nothing; remove one of them", t.Name)
	}
	t.OnInvalidText, t.OnSchemaChange = cmp.Or(t.OnInvalidText, p.Source.OnInvalidText), cmp.Or(t.OnSchemaChange, p.OnSchemaChange)
	if p.onlyStreams() && cmp.Or(t.OnDuplicate, change.Upsert) != change.Upsert {
		return Errorf(t.Line, "table %s: a %s target cannot tell a duplicate; remove on_duplicate", t.Name, p.Target.Kind.product())
	}
	if t.Trim == nil {
		t.Trim = &p.Source.Trim
	}
	return p.checkHooks(t.Hooks)
}

func (p *Pipeline) finishExcept(lines map[string]int) error {
	for i, name := range p.Except {
		if p.Except[i] = strings.TrimSpace(name); p.Except[i] == "" {
			return Errorf(lines["except"], "except has an empty name; remove it")
		}
	}
	return nil
}

// IsPattern reports whether a table's name has wildcards.
func IsPattern(name string) bool { return strings.ContainsAny(name, "*?") }

func (h Hooks) all() []Hook {
	return slices.Concat(h.BeforeCopy, h.AfterCopy, h.BeforeCapture, h.AfterCapture)
}

func (p *Pipeline) checkHooks(h Hooks) error {
	for _, hook := range h.all() {
		switch {
		case (hook.Source == "") == (hook.Target == ""):
			return Errorf(hook.Line, "a hook is SQL under either source or target; give each its own list item")
		case hook.Target != "" && p.onlyStreams():
			return Errorf(hook.Line, "a %s target runs no SQL; remove this hook, or put it under source", p.Target.Kind.product())
		}
	}
	return nil
}

// ForSource returns the settings for reaching one source with no file. Paths
// start at the working directory.
func ForSource(e Endpoint, tls TLS, charsetName string) (*Source, error) {
	if !slices.Contains([]TLSMode{"", TLSOff, TLSVerify, TLSInsecure}, tls.Mode) {
		return nil, Errorf(0, "the TLS mode must be off, verify or insecure")
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	s := &defaults().Source
	s.URL, s.Password, s.TLS, s.Charset = Secret(e.String()), e.Password, tls, charsetName
	return s, s.finish(scope{dir: dir}, nil)
}
