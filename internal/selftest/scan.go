package selftest

import (
	"fmt"
	"slices"
)

// A claim is a part of a proof. It stands if all its cases pass.
type claim struct {
	kind   claimKind
	scheme string
}

type claimKind int

const (
	// basics are what every use of log scanning rests on.
	basics claimKind = iota
	advancing
	marked
	unmarked
	// advisory is no part of a proof, since Syphon stops without it and loses nothing.
	advisory
)

// scanCase is a case of log scanning.
type scanCase struct {
	testCase
	claim
}

var scanCases = slices.Concat(
	[]scanCase{
		{testCase{"scan-point", "dbcc settrunc sets and releases the secondary truncation point", pointIsSet}, claim{}},
		{testCase{"scan-listing", "dbcc log prints a transaction with the fields that Syphon reads", listingFields}, claim{}},
		{testCase{"scan-places", "dbcc log lists a number of records from a place, from the oldest and from the newest", listingPlaces}, claim{}},
		{testCase{"scan-gone", "from a place that is not in the log, dbcc log gives error 2560 or other records", listingGone}, claim{kind: advisory}},
		{testCase{"scan-point-moves", "dbcc settrunc moves the point to a page, as dbcc gettrunc confirms", pointIsMoved}, claim{kind: advancing}},
	},
	forEachScheme(marked, "values", "the log has a marked table's rows of every type and shape",
		step{"numbers and times", typed(integers, decimals, longFloats, floats, times)},
		step{"strings and bytes", typed(texts, unicodeTexts, binaries)},
		step{"shapes of rows", rowShapes}, step{"added column", shortRows}, step{"wide rows", wideRows},
		step{"identity", identities}, step{"row version", rowVersion}, step{"character set", charsetUnconverted}),
	forEachScheme(marked, "changes", "the log has each change to a marked table, however the server makes it",
		step{"single rows", exactChanges}, step{"deferred update", deferred}, step{"keys", keySwap},
		step{"long values", longUpdate}, step{"deferred long values", deferredLong}, step{"splits and forwarding", moves}, step{"truncate", truncate}),
	forEachScheme(marked, "undo", "just what is committed is delivered, also across a restart",
		step{"rollback", rollback}, step{"savepoint", savepoint}, step{"failed statement", failedInsert}, step{"two databases", withTempdb}, step{"restart", interleaved}),
	forEachScheme(unmarked, "pages", "after a checkpoint, a page that the broker reads has the keys of an unmarked table's rows",
		step{"numbers and times", typed(integers, decimals, longFloats, floats, times)},
		step{"strings and bytes", typed(texts, unicodeTexts, binaries)},
		step{"shapes of rows", rowShapes}, step{"key of several types", readByKey}, step{"deleted and moved neighbours", neighbours}, step{"several extents", extents}),
	forEachScheme(unmarked, "unmarked", "each change to an unmarked table is delivered though its row moves, and a changed key is noticed",
		step{"single rows", plainChanges}, step{"deferred update", deferred}, step{"keys", keyShift},
		step{"long values", longUpdate}, step{"deferred long values", deferredLong}, step{"splits and forwarding", moves},
		step{"rollback", undone}, step{"two databases", withTempdb}, step{"truncate", truncate},
		step{"key in place", keyInPlace}, step{"new index and rebuild", reindexed}),
)

// step is a part of a case, with tables of its own.
type step struct {
	name string
	run  func(*lab)
}

func forEachScheme(kind claimKind, name, fact string, steps ...step) (cases []scanCase) {
	for _, scheme := range lockSchemes {
		cases = append(cases, scanCase{testCase{scheme + "-" + name, fact, func(l *lab) {
			if l.lockScheme, l.marks = scheme, kind == marked; !l.marks {
				l.needBroker()
			}
			l.walk(steps)
		}}, claim{kind, scheme}})
	}
	return cases
}

func (l *lab) walk(steps []step) {
	prefix := l.prefix
	defer func() { l.prefix = prefix }()
	for i, s := range steps {
		if l.stopped() {
			return
		}
		l.prefix = fmt.Sprintf("%s%d", prefix, i)
		if s.run(l); outcomeOf(l.err) == Failed {
			l.err = inStep(s.name, l.err)
		}
	}
}

func scanTests() (cases []testCase) {
	for _, c := range scanCases {
		cases = append(cases, c.testCase)
	}
	return cases
}

func findScanCase(name string) (c scanCase, found bool) {
	if i := slices.IndexFunc(scanCases, func(c scanCase) bool { return c.name == name }); i >= 0 {
		return scanCases[i], true
	}
	return c, false
}

func usesScan(name string) bool {
	_, found := findScanCase(name)
	return found
}
