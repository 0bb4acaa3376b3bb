package repagent

import (
	"slices"
	"time"

	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
)

// stream is the scan of the log for one connection.
type stream struct {
	*Agent
	link    *link
	encoder *encoder
	cursor  *translog.Cursor
	ignored string // the login whose transactions are not sent

	// Transactions that began before start are unknown to this scan, and left out whole.
	start translog.Position
	// answered is the last record that the peer has said it holds. Records up to skipThrough are scanned, but not sent.
	answered, skipThrough translog.Position
	scanned, encoded      translog.Position
	open                  []*translog.Transaction // oldest first
	// Under ResendLate, the first transaction to begin after the answer is lost.
	loseNext bool
	lost     *translog.Transaction

	commands   []byte // encoded and not yet sent
	sinceAsked int    // commands
	replyDue   bool
}

// resume asks where to start.
func (s *stream) resume() error {
	s.start = translog.At(s.log.Point().Page, 0)
	answer, err := s.askTruncation()
	if err != nil {
		return err
	}
	if answer.record != 0 {
		s.start, s.loseNext = answer.oldest, s.cfg.ResendLate
		if !s.cfg.ResendOpen {
			s.skipThrough = answer.record
		}
	}
	if s.cursor = s.log.From(s.start.Page()); s.cursor == nil {
		return failure(ErrTruncationPoint, "page %d is not in the log", s.start.Page())
	}
	s.scanned = s.start
	s.update(func(status *Status) { *status = Status{State: Active, Start: s.start, Current: s.start} })
	return nil
}

// askTruncation moves the truncation point to where the peer says. An answer of an earlier generation counts as none.
func (s *stream) askTruncation() (queueID, error) {
	if err := s.awaitReply(); err != nil {
		return queueID{}, err
	}
	s.sinceAsked = 0
	answer, err := s.link.truncation()
	switch generation := s.encoder.generation; {
	case err != nil, answer == queueID{}, answer.generation < generation:
		return queueID{}, err
	case answer.generation > generation:
		return answer, failure(ErrTruncationPoint, "the answer is of generation %d, and the database of %d", answer.generation, generation)
	case answer.oldest > answer.record || answer.record > s.log.Last() || !s.cfg.KeepPoint && !s.log.Advance(answer.oldest.Page()):
		return answer, failure(ErrTruncationPoint, "the answer %s, with its oldest transaction at %s, is not in the log", answer.record, answer.oldest)
	}
	s.answered = answer.record
	return answer, nil
}

func (s *stream) awaitReply() error {
	if !s.replyDue {
		return nil
	}
	s.replyDue = false
	_, err := s.link.results("distribute")
	return err
}

// run encodes each batch while the peer works on the one before, but sends it only when that one is answered.
func (s *stream) run() error {
	for {
		size := s.fill()
		if err := s.awaitReply(); err != nil {
			return err
		}
		if s.stopping.Err() != nil {
			return s.link.logout()
		}
		s.update(func(status *Status) { status.State, status.Current = Active, s.scanned })
		ask := false
		if size == 0 {
			ask = s.sleep()
		} else {
			if err := s.link.send(packetText, s.commands[:size]); err != nil {
				return err
			}
			s.commands, s.replyDue = append(s.commands[:0], s.commands[size:]...), true
			ask = s.sinceAsked >= s.cfg.ScanBatch
		}
		if ask {
			if _, err := s.askTruncation(); err != nil {
				return err
			}
		}
	}
}

// sleep waits for the log to grow, and reports whether the scan timeout came first. That runs only while the peer has
// not acknowledged everything, so an idle agent does not notice that its peer has gone.
func (s *stream) sleep() (timedOut bool) {
	s.update(func(status *Status) { status.State = AtEndOfLog })
	var timeout <-chan time.Time
	if s.answered < s.encoded {
		timeout = time.After(s.cfg.ScanTimeout)
	}
	select {
	case <-timeout:
		return true
	case <-s.log.Flushed():
	case <-s.stopping.Done():
	}
	return false
}

// fill encodes commands, and returns the size of the next batch. A batch has only whole commands, and at least one.
func (s *stream) fill() int {
	var r translog.Record
	for (len(s.commands) == 0 || len(s.commands) < s.cfg.BatchBytes && s.sinceAsked < s.cfg.ScanBatch) && s.cursor.Next(&r) {
		size := len(s.commands)
		if s.scan(&r); size > 0 && len(s.commands) > s.cfg.BatchBytes {
			return size
		}
	}
	return len(s.commands)
}

func (s *stream) scan(r *translog.Record) {
	t := r.Transaction
	if s.scanned = r.At; t.Begin < s.start {
		return
	}
	if r.Kind == translog.Begin {
		if s.open = append(s.open, t); s.loseNext && r.At > s.answered {
			s.loseNext, s.lost = false, t
		}
	}
	if r.At > s.skipThrough && t != s.lost && (s.ignored == "" || t.Author.Login != s.ignored) {
		s.commands, s.encoded = s.encoder.command(s.commands, r, s.open[0]), r.At
		s.sinceAsked++
	}
	if r.Kind == translog.Commit || r.Kind == translog.Rollback {
		s.open = slices.DeleteFunc(s.open, func(other *translog.Transaction) bool { return other == t })
	}
}
