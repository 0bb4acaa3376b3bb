package ase

import (
	"math"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
)

const (
	syslogsID = 8
	// freeLogPages is the size of a log that has no limit.
	freeLogPages = 500_000
)

func (db *database) freeLogPages() int {
	if db.log == nil || db.srv.logFull.Load() {
		return 0
	} else if limit := db.srv.opts.LogPages; limit > 0 {
		return max(limit-db.log.Pages(), 0)
	}
	return max(freeLogPages+1-db.log.Pages(), 1)
}

// showTruncation is dbcc gettrunc.
func (s *session) showTruncation() {
	point := s.db.log.Point()
	s.record(
		intCell("secondary trunc page", int(point.Page)), intCell("secondary trunc state", btoi(point.Valid)),
		intCell("dbrepstat", 226+btoi(point.Valid)), intCell("generation id", int(point.Generation)), intCell("database id", s.db.id),
		textCell("database name", s.db.name), intCell("ltl version", s.srv.opts.LTLVersion),
	)
}

// setTruncation is dbcc settrunc.
func (s *session) setTruncation(args []expr) {
	if !s.mayReplicate(s.db) {
		s.needRole("replication_role")
	}
	word := func(i int) string { return strings.ToLower(args[i].eval().S) }
	var change func()
	switch log := s.db.log; {
	case len(args) < 2 || word(0) != "ltm":
	case len(args) == 2 && word(1) == "ignore":
		if change = log.Release; s.srv.deviates(PointKept) {
			change = func() {}
		}
	case len(args) == 2 && word(1) == "valid":
		change = log.Hold
	case len(args) == 3 && word(1) == "gen_id" && args[2].typ.Kind.IsInteger():
		if n := args[2].eval(); !n.Null && n.N >= 0 && n.N <= math.MaxUint16 {
			change = func() { log.SetGeneration(uint16(n.N)) }
		}
	}
	if change == nil {
		panic(errorf(2560, "Incorrect parameter passed to DBCC SETTRUNC."))
	}
	s.db.needAgentStopped()
	change()
	s.showTruncation()
}

// describeTruncationPoint adds the row of syslogshold for a secondary truncation point.
func describeTruncationPoint(db *database, add put) {
	if point := db.log.Point(); point.Valid && !db.srv.deviates(PointUnlisted) {
		since, _ := datum.FitTime(datum.FromTime(point.Since), datum.DateTime)
		add(num(db.id), zero, zero, num(int(point.Page)), since, str("$replication_truncation_point"))
	}
}
