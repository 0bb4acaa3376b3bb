package spool

// markGap is about how much Seek reads.
const markGap = 128 << 10

// segment describes one file of the stream.
type segment struct {
	start, end   int64
	last, header []byte // of its last commit
	marks        []mark
	marked       int64 // the offset of the last mark, or start
}

// mark is the place between the commit at after and the next.
type mark struct {
	after Position
	off   int64
}

func newSegment(start int64) segment { return segment{start: start, end: start, marked: start} }

func (g *segment) size() int64 { return g.end - g.start }

// add notes a commit whose last frame ends at end.
func (g *segment) add(at, header []byte, end int64) {
	g.last = append(g.last[:0], at...)
	g.header = append(g.header[:0], header...)
	g.end = end
	if end-g.marked >= markGap {
		g.marks = append(g.marks, mark{Position(at), end})
		g.marked = end
	}
}

// extend takes over the commits and marks of a later state of the same segment.
func (g *segment) extend(later *segment) {
	g.last = append(g.last[:0], later.last...)
	g.header = append(g.header[:0], later.header...)
	g.marks = append(g.marks, later.marks...)
	g.end, g.marked = later.end, later.marked
	later.marks = later.marks[:0]
}
