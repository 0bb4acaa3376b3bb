package ase

import (
	"math"
	"strings"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
)

const (
	syslogsID = 8
	// freeLogPages is the size of a log that has no limit.
	freeLogPages = 500_000
)

// logPages counts the pages of the log that are in use.
func (db *database) logPages() int {
	if db.disk != nil {
		return db.disk.Extent().Pages
	}
	return db.log.Pages()
}

func (db *database) point() translog.Point {
	point := db.log.Point()
	if db.disk != nil {
		point.Page = db.disk.Extent().Point
	}
	return point
}

func (db *database) holdLog() {
	if db.log.Hold(); db.disk != nil {
		db.disk.Hold()
	}
}

func (db *database) releaseLog() {
	if db.log.Release(); db.disk != nil {
		db.disk.Release()
	}
}

// movePoint is dbcc settrunc with pageid.
func (db *database) movePoint(page uint32) {
	switch {
	case db.disk == nil:
		panic(unsupported("dbcc settrunc with pageid in a database without devices"))
	case db.srv.deviates(PageIDIgnored):
	case db.disk.MovePoint(page):
		db.log.Advance(db.log.Last().Page())
	default:
		panic(errorf(2560, "Incorrect parameter passed to DBCC SETTRUNC: page %d is not in the log, or the truncation point is not valid.", page))
	}
}

func (db *database) freeLogPages() int {
	if db.log == nil || db.srv.logFull.Load() {
		return 0
	} else if limit := db.srv.opts.LogPages; limit > 0 {
		return max(limit-db.logPages(), 0)
	}
	return max(freeLogPages+1-db.logPages(), 1)
}

// showTruncation is dbcc gettrunc.
func (s *session) showTruncation() {
	point := s.db.point()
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
		if change = s.db.releaseLog; s.srv.deviates(PointKept) {
			change = func() {}
		}
	case len(args) == 2 && word(1) == "valid":
		if change = s.db.holdLog; s.srv.deviates(PointNotSet) {
			change = func() {}
		}
	case len(args) == 3 && word(1) == "pageid" && args[2].typ.Kind.IsInteger() && !s.srv.deviates(PageIDRefused):
		change = func() { s.db.movePoint(uint32(args[2].eval().N)) }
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
	if point := db.point(); point.Valid && !db.srv.deviates(PointUnlisted) {
		since, _ := datum.FitTime(datum.FromTime(point.Since), datum.DateTime)
		add(num(db.id), zero, zero, num(int(point.Page)), since, str("$replication_truncation_point"))
	}
}
