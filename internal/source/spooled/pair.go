package spooled

// pairer reads the records of a log that has an update as a delete and an insert. It
// looks one ahead, and gives the two as one, so that no part ends between them.
type pairer struct {
	// ahead is set when the walker has been moved on already, and more is what that gave.
	ahead, more bool
	record      Record
	buf         []byte
}

// next returns the transaction's next record, or nil, and how many of the spool's that is.
func (p *pairer) next(w *Walker, pairs bool) (r *Record, count int64, err error) {
	if !p.ahead {
		p.more, err = w.NextRecord()
	}
	if p.ahead = false; !p.more {
		return nil, 0, err
	}
	r = &w.Change
	deferred := r.Op == OpLeave
	switch {
	case r.Op == OpArrive:
		r.Op = OpInsert
		return r, 1, nil
	case !pairs || r.Op != OpDelete && !deferred:
		return r, 1, nil
	}
	p.buf = append(append(p.buf[:0], r.Table...), r.Before...)
	p.record = Record{Op: OpDelete, Table: p.buf[:len(r.Table)], Before: p.buf[len(r.Table):]}
	if p.more, err = w.NextRecord(); err != nil {
		return nil, 0, err
	}
	switch same := p.more && string(r.Table) == string(p.record.Table); {
	case same && deferred && r.Op == OpArrive:
		p.record.Op = OpUpdate
	case same && !deferred && r.Op == OpInsert:
		p.record.Op = opReplace
	default:
		p.ahead = true
		return &p.record, 1, nil
	}
	p.record.After = r.After
	return &p.record, 2, nil
}
