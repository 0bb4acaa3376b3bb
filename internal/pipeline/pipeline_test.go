package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/config"
)

var catalog = []change.Name{
	{Schema: "dbo", Table: "orders"}, {Schema: "sales", Table: "orders"}, {Schema: "dbo", Table: "Lines"}, {Schema: "dbo", Table: "lines"},
	{Schema: "dbo", Table: "a.b"}, {Schema: "sales", Table: "Regions"},
}

func TestSelectNames(t *testing.T) {
	for text, want := range map[string]string{
		"orders":           "could be dbo.orders or sales.orders",
		"[sales].[orders]": "[sales.orders]",
		"regions":          "[sales.Regions]",
		"dbo.Lines":        "[dbo.Lines]",
		"dbo.a.b":          "[dbo.a.b]",
		"*.orders":         "[dbo.orders sales.orders]",
		"SALES.*":          "[sales.orders sales.Regions]",
		"dbo.?ines":        "[dbo.Lines dbo.lines]",
		"LINES":            "could be dbo.Lines or dbo.lines",
		"dbo.order_":       "the nearest is dbo.orders",
		"dbo.(*":           "no table here matches",
	} {
		found, err := selectNames(text, catalog, 1, "here")
		if got := fmt.Sprint(found, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzSelectNames(f *testing.F) {
	f.Add("dbo.[ord*")
	f.Fuzz(func(t *testing.T, text string) {
		if found, err := selectNames(text, catalog, 1, "here"); (err == nil) == (len(found) == 0) {
			t.Fatalf("got %v and %v", found, err)
		}
	})
}

// storedState is as format 1 writes it. Every later release must read it.
var storedState = map[string]string{
	"heartbeat":                      "2026-01-02T03:04:05Z",
	"control/dbo/a%2Fb/paused":       "1",
	"control/dbo/a%2Fb/restart":      "copy TOKEN",
	"table/dbo/a%2Fb/record":         `{"format":1,"phase":"copying","shape":"s","target":"public.a/b","columns":[{"source":"Id","target":"id","type":"numeric(9,2)","null":true,"as":"text","size":5}],"omitted":["x"],"gone":["y"],"started":"2026-01-02T03:04:05Z","again":true,"restart":"copy TOKEN","split_key":"id","ranges":[{"through":"9"},{"after":"9"},{"null":true}],"rows":20,"follows":true}`,
	"table/dbo/a%2Fb/position":       "opaque",
	"table/dbo/a%2Fb/chunk/1":        "11",
	"table/dbo/a%2Fb/trouble":        `{"error":"no","stopped":true,"row":true}`,
	"table/dbo/a%2Fb/ahead":          "7",
	"table/dbo/a%2Fb/replaced/1":     "2",
	"table/dbo/a%2Fb/replaced/later": "3",
	"table/dbo/a%2Fb/doubt":          `{"cause":"why","emptied":true,"token":"TOKEN"}`,
	"table/dbo/a%2Fb/stubborn":       "1",
	"table/dbo/a%2Fb/audited":        "TOKEN",
	"table/dbo/a%2Fb/verdict":        `{"at":"2026-01-02T03:04:05Z","differences":2,"unrepaired":1}`,
	"control/dbo/a%2Fb/accept":       "outline",
	"control/dbo/a%2Fb/tracking":     "TOKEN",
	"control/dbo/a%2Fb/prepared":     "digest",
	"control/dbo/a%2Fb/audit":        "TOKEN",
	"control/dbo/a%2Fb/repair/R":     `{"format":1,"form":"integer","keys":["AgAAAAAAAAAH"],"sweep":["AQ=="]}`,
	"control///cutover":              "2026-01-02T03:04:05Z",
	"table/dbo/later/listed":         "1",
	"control/dbo/gone/removed":       "1",
	"control/dbo/waiting/retry":      "TOKEN",
	"control/dbo/waiting/paused":     "1",
}

func TestParseStates_Format1(t *testing.T) {
	all, err := parseStates(storedState)
	if err != nil {
		t.Fatal(err)
	}
	s := all.of(change.Name{Schema: "dbo", Table: "a/b"})
	if s.starting() || !s.control.paused || s.position != "opaque" || s.copiedRows() != 11 || !s.trouble.Row || len(all.started()) != 1 {
		t.Errorf("got %+v", s)
	}
	if !s.control.cutOver || !all.of(change.Name{Table: "new"}).control.cutOver || s.ahead != 7 || sum(s.replaced) != 5 || !s.doubt.Emptied || !s.stubborn || s.verdict.Left != 1 || s.errands.audit != s.audited || len(s.errands.repairs) != 1 {
		t.Errorf("got %+v", s)
	}
	table := &Table{Table: &change.Table{Columns: []change.Column{{Source: "id", Type: change.Type{Kind: change.Int32}}}, Key: []int{0}}}
	for key, value := range s.errands.repairs {
		keys, sweep, err := parseKeyList(table, Entry{Key: key, Value: value})
		if b := change.KeyBatch(table.Table, append(keys, sweep...)); err != nil || b.Row(0).KeyString() != "id=7" || b.Row(1).KeyString() != "id=NULL" {
			t.Errorf("got %q, %q and %v", keys, sweep, err)
		}
	}
	if e := s.replace(s.record)[0]; storedState[e.Key] != e.Value {
		t.Errorf("written back as %+v", e)
	}
	if _, err := parseStates(map[string]string{"table/dbo/t/record": `{"format":2}`}); err == nil {
		t.Error("a newer format was accepted")
	}
}

func FuzzParseStates(f *testing.F) {
	for key, value := range storedState {
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		all, err := parseStates(map[string]string{key: value})
		for _, s := range all {
			if err != nil || describeState(s).State == "" {
				t.Fatalf("got %+v and %v", s, err)
			}
		}
	})
}

// A change to the shape would have every user reload every table.
func TestShape_IsStable(t *testing.T) {
	cfg, err := config.Parse([]byte("{name: p, source: {url: 'ase://u@h/d'}, target: {url: 'postgres://h'}, tables: [{name: T, where: ID > 0}]}"), "/")
	if err != nil {
		t.Fatal(err)
	}
	table, err := newTable(cfg, &cfg.Tables[0], &Definition{
		Object:  Object{Name: change.Name{Schema: "dbo", Table: "T"}},
		Columns: []ColumnDefinition{{Name: "ID", Type: change.Type{Kind: change.Numeric, Precision: 9, Scale: 2}}},
		Indexes: []Index{{Columns: []int{0}, Unique: true}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := table.shape(""); got != "b04f8f52c5399c9ba5ac3036" {
		t.Errorf("got %s", got)
	}
}
