package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/syphon-cdc/syphon/internal/change"
)

// MaxTargets is the most that one file may list.
const MaxTargets = 4

const noTargetURL = "target.url is missing; add one, such as postgres://user@host/database"

var targetName = namePattern{regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)}

// ByTarget returns the file as each of its targets sees it, in their order.
func (p *Pipeline) ByTarget() []*Pipeline {
	if len(p.views) == 0 {
		return []*Pipeline{p}
	}
	return p.views
}

// Line is where one of a list stands in the file, and otherwise 0.
func (t *Target) Line() int { return t.lines["target"] }

func (k TargetKind) product() string {
	return map[TargetKind]string{Postgres: "PostgreSQL", SQLite: "SQLite", JSONL: "JSON lines", SQLAnywhere: "SQL Anywhere", Kafka: "Kafka"}[k]
}

// onlyStreams reports whether the keys that are for SQL targets would do nothing.
func (p *Pipeline) onlyStreams() bool {
	return p.Target.Kind.Streams() && !slices.ContainsFunc(p.Targets, func(t Target) bool { return !t.Kind.Streams() })
}

func (p *Pipeline) countTargets() error {
	if len(p.Targets) > MaxTargets {
		return Errorf(p.Targets[MaxTargets].lines["target"], "a pipeline feeds at most %d targets; remove this one", MaxTargets)
	}
	return nil
}

func (p *Pipeline) finishTargets(in scope, lines map[string]int) error {
	if len(p.Targets) == 0 {
		return p.Target.finish(p, in, lines)
	}
	if err := p.countTargets(); err != nil {
		return err
	}
	for i := range p.Targets {
		t := &p.Targets[i]
		if t.URL == "" && len(p.Targets) > 1 {
			return Errorf(t.lines["target"], "target.url is missing; each `-` starts another target, so add a url, or remove the `-` if these keys are of its neighbour")
		}
		if err := t.finish(p, in, t.lines); err != nil {
			return err
		}
		for _, other := range p.Targets[:i] {
			if strings.EqualFold(other.Name, t.Name) {
				return Errorf(t.lines["target"], "the target on line %d is also called %s; give each a `name` of its own", other.lines["target"], t.Name)
			}
			if t.Path != "" && t.Path == other.Path {
				return Errorf(t.lines["target"], "the target on line %d also writes to %s; give each a file of its own", other.lines["target"], t.Path)
			}
		}
	}
	if least := 2 * len(p.Targets); p.Source.Connections < least {
		return Errorf(lines["source.connections"], "source.connections must be at least 2 for each target; raise it to %d", least)
	}
	p.Target = p.Targets[0]
	return nil
}

func (t *Target) finish(p *Pipeline, in scope, lines map[string]int) error {
	if t.URL == "" {
		return Errorf(lines["target"], noTargetURL)
	}
	if err := resolveReferences("target", &t.URL, &t.Password, in, lines); err != nil {
		return err
	}
	if err := t.parseURL(in); err != nil {
		return Errorf(lines["target.url"], "target.url: %v", err)
	}
	if t.Name = cmp.Or(composed(strings.TrimSpace(t.Name)), string(t.Kind)); !targetName.MatchString(t.Name) {
		return Errorf(lines["target.name"], "target.name must be at most 63 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
	if t.Kind.Streams() && t.OnDuplicate != change.Upsert {
		return Errorf(lines["target.on_duplicate"], "a %s target cannot tell a duplicate; remove on_duplicate", t.Kind.product())
	}
	if t.Kind == Postgres {
		t.Names = cmp.Or(t.Names, "lower")
	}
	t.Names = cmp.Or(t.Names, "keep")
	if err := cmp.Or(t.finishKind(&p.Source, in, lines), t.finishKafka(p, lines)); err != nil {
		return err
	}
	if t.TLS == (TLS{}) && t.Kind != SQLAnywhere && t.Kind != Kafka {
		return nil
	}
	return t.TLS.finish("target", in, lines)
}

// divide makes the views, of which p becomes the first.
func (p *Pipeline) divide() {
	if len(p.Targets) < 2 {
		p.adopt(p.Target)
		return
	}
	p.views = make([]*Pipeline, len(p.Targets))
	for i, t := range slices.Backward(p.Targets) {
		if p.views[i] = p; i > 0 {
			p.views[i] = new(*p)
		}
		p.views[i].adopt(t)
	}
}

// adopt gives the tables a target's defaults, and leaves out what is not for its kind.
func (p *Pipeline) adopt(target Target) {
	p.Target, p.Tables = target, slices.Clone(p.Tables)
	streams := target.Kind.Streams()
	for i := range p.Tables {
		t := &p.Tables[i]
		merges := func(target Target) bool { return cmp.Or(t.Existing, target.Existing) == change.Merge }
		t.Merged = merges(target) || slices.ContainsFunc(p.Targets, merges)
		t.Existing = cmp.Or(t.Existing, target.Existing)
		t.OnDuplicate, t.OnRefused = cmp.Or(t.OnDuplicate, target.OnDuplicate), cmp.Or(t.OnRefused, target.OnRefused)
		if streams && !p.onlyStreams() {
			t.OnDuplicate, t.OnRefused, t.Types, t.Hooks = change.Upsert, Stop, nil, t.Hooks.onSource()
		}
	}
	if streams {
		p.Verify.Every, p.Verify.Repair, p.Hooks = 0, false, p.Hooks.onSource()
	}
}

func (h Hooks) onSource() Hooks {
	for _, list := range []*[]Hook{&h.BeforeCopy, &h.AfterCopy, &h.BeforeCapture, &h.AfterCapture} {
		*list = slices.DeleteFunc(slices.Clone(*list), func(hook Hook) bool { return hook.Target != "" })
	}
	return h
}
