package ase

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
)

// This file has the procedures that report to a person. They give ASE's main columns, all as strings.

var kindNames = map[string]string{
	kindTable: "user table", kindSystem: "system table", kindView: "view", kindTrigger: "trigger",
	kindProcedure: "stored procedure", kindDefault: "default", kindCheck: "rule", kindReference: "referential constraint",
	kindComputed: "computed column",
}

func (s *session) help(args []string) {
	headings := []string{"Name", "Owner", "Object_type"}
	summary := func(o *object) []string { return []string{o.name, o.owner.name, kindNames[o.kind]} }
	if args[0] == "" {
		var rows [][]string
		for _, o := range s.db.objects {
			rows = append(rows, summary(o))
		}
		slices.SortFunc(rows, func(a, b []string) int { return cmp.Or(cmp.Compare(b[2], a[2]), cmp.Compare(a[0], b[0])) })
		s.result(headings, rows...)
		return
	}
	o := s.mustObject(args[0])
	if s.result(headings, summary(o)); o.columns != nil {
		s.helpColumns(o)
	}
	if o.table != nil {
		s.helpIndex(args)
		s.print("Lock scheme is %s.", o.scheme)
	}
}

func (s *session) helpColumns(o *object) {
	typeNames := map[int64]string{}
	describeTypes(o.db, func(row ...datum.Value) { typeNames[row[1].N] = row[8].S })
	var rows [][]string
	for _, col := range o.columns {
		var prec, scale, fallback string
		if col.typ.Kind == datum.Numeric {
			prec, scale = strconv.Itoa(int(col.typ.Prec)), strconv.Itoa(int(col.typ.Scale))
		}
		if col.fallback != nil {
			fallback = col.fallback.name
		}
		rows = append(rows, []string{
			col.name, typeNames[int64(col.typ.User)], strconv.Itoa(col.typ.Size()), prec, scale,
			strconv.Itoa(btoi(col.nullable)), fallback, strconv.Itoa(btoi(col.identity)),
		})
	}
	s.result([]string{"Column_name", "Type", "Length", "Prec", "Scale", "Nulls", "Default_name", "Identity"}, rows...)
}

func (s *session) helpIndex(args []string) {
	o := s.mustObject(args[0])
	if o.table == nil || len(o.indexes) == 0 {
		s.print("Object does not have any indexes.")
		return
	}
	var rows [][]string
	for _, ix := range o.indexes {
		keys := make([]string, len(ix.keys))
		for i, key := range ix.keys {
			if keys[i] = key.column.name; key.desc {
				keys[i] += " DESC"
			}
		}
		description := []string{"nonclustered", "clustered"}[btoi(ix.clustered)]
		if ix.unique {
			description += ", unique"
		}
		rows = append(rows, []string{ix.name, strings.Join(keys, ", "), description})
	}
	s.result([]string{"index_name", "index_keys", "index_description"}, rows...)
}

// who lists the sessions of a login, or the one with a process id, or all.
func (s *session) who(args []string) {
	if _, err := strconv.Atoi(args[0]); err != nil && args[0] != "" {
		s.mustLogin(args[0])
	}
	var rows [][]string
	for _, other := range s.srv.sortedSessions() {
		spid := strconv.Itoa(int(other.spid))
		if args[0] == "" || args[0] == spid || s.srv.sameName(args[0], other.login.name) {
			status, command, blocker := other.activity()
			rows = append(rows, []string{"0", spid, status, other.login.name, other.host, strconv.Itoa(blocker), other.db.name, command})
		}
	}
	s.result([]string{"fid", "spid", "status", "loginame", "hostname", "blk_spid", "dbname", "cmd"}, rows...)
}

// spaceUsed counts the pages that a table's rows would fill, were they packed tight.
func (s *session) spaceUsed(args []string) {
	if args[0] == "" {
		panic(unsupported("sp_spaceused without a table"))
	}
	o, size := s.userTable(s.mustObject(args[0]).fullName(), nil), 0
	for _, row := range o.heap.All() {
		size += len(row)
	}
	page := s.srv.opts.PageSize
	data := fmt.Sprintf("%d KB", (size/page+1)*page/1024)
	s.result([]string{"name", "rowtotal", "reserved", "data", "index_size", "unused"},
		[]string{o.name, strconv.Itoa(o.heap.Len()), data, data, "0 KB", "0 KB"})
}
