package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxAsidePage is the most rows that SetAside returns at once.
const MaxAsidePage = 1000

// AsideRow is a row that the target refused.
type AsideRow struct {
	Table  string `json:"table"`
	Key    string `json:"key"`
	Column string `json:"column,omitempty"`
	Error  string `json:"error"`
	// Values has the first KiB of each known cell, by the source's name for its column.
	Values map[string]*string `json:"values"`
	At     time.Time          `json:"at"`
}

// SetAside returns a page of the rows that are set aside, table by table. after is
// empty for the first page, and then the next of the page before. next is empty on
// the last. A limit that is out of range is MaxAsidePage.
func (p *Pipeline) SetAside(ctx context.Context, after string, limit int) (rows []AsideRow, next string, err error) {
	if p.Target == nil && !p.Config.Target.Kind.Streams() {
		return nil, "", cmp.Or(p.TargetErr, errors.New("the target is not connected"))
	}
	rows = []AsideRow{}
	mirror, ok := p.Target.(Mirror)
	if !ok {
		return rows, "", nil
	}
	if !utf8.ValidString(after) || strings.ContainsRune(after, 0) {
		return nil, "", fmt.Errorf("%.60q is not where a page of rows ended; start again from the first page", after)
	}
	if limit <= 0 || limit > MaxAsidePage {
		limit = MaxAsidePage
	}
	notes, err := mirror.Notes(ctx, AsidePrefix, AsidePrefix+after, limit+1)
	if err != nil {
		return nil, "", err
	}
	if len(notes) > limit {
		notes, next = notes[:limit], strings.TrimPrefix(notes[limit-1].Key, AsidePrefix)
	}
	for _, note := range notes {
		var a aside
		if err := json.Unmarshal([]byte(note.Value), &a); err != nil {
			return nil, "", unreadable(note.Key, err)
		}
		rows = append(rows, AsideRow{Table: a.Table, Key: a.Key, Column: a.Column, Error: a.Error, Values: a.Values, At: a.At})
	}
	return rows, next, nil
}
