// Package proof records what `syphon selftest` has shown of a build of ASE. Log scanning
// rests on formats that SAP does not publish, so it starts only where it has a proof.
package proof

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Format is the version of a stored proof.
const Format = 1

// The lock schemes, as ASE names them.
const (
	AllPages  = "allpages"
	DataPages = "datapages"
	DataRows  = "datarows"
)

// ByPageID says that dbcc settrunc('ltm', 'pageid', N) moves the secondary truncation point.
const ByPageID = "pageid"

// A Proof is what passed on one build at one page size.
type Proof struct {
	Format int `json:"format"`
	// Build is @@version, and PageSize @@maxpagesize.
	Build    string    `json:"build"`
	PageSize int       `json:"page_size"`
	At       time.Time `json:"at"`
	// Schemes are the lock schemes that passed with marked tables, and Unmarked those that passed without.
	Schemes  []string `json:"schemes"`
	Unmarked []string `json:"unmarked"`
	// Advance is ByPageID, or empty if the truncation point cannot be moved.
	Advance string `json:"advance"`
}

// A Store keeps one proof for each build and page size.
type Store interface {
	// Load returns nil if there is no proof.
	Load(ctx context.Context, build string, pageSize int) (*Proof, error)
	// Save replaces any earlier proof, all at once.
	Save(ctx context.Context, p *Proof) error
	// Withdraw removes the proof, if there is one.
	Withdraw(ctx context.Context, build string, pageSize int) error
}

// Key names a build and page size in a store. It is safe as a file's name.
func Key(build string, pageSize int) string {
	sum := sha256.Sum256([]byte(build))
	return fmt.Sprintf("%s-%d", hex.EncodeToString(sum[:12]), pageSize)
}

// Encode gives p's stored form, in the current Format.
func Encode(p *Proof) ([]byte, error) {
	stored := *p
	stored.Format = Format
	data, err := json.MarshalIndent(stored, "", "  ")
	return append(data, '\n'), err
}

// Decode reads what Encode gave, and refuses a proof of any other build or page size.
func Decode(data []byte, build string, pageSize int) (*Proof, error) {
	var version struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &version); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if version.Format != Format {
		return nil, fmt.Errorf("it has format %d, and this Syphon knows only format %d", version.Format, Format)
	}
	var p Proof
	if err := json.Unmarshal(data, &p); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	// JSON holds only valid UTF-8, so the build is compared as it would be stored.
	if p.Build != string([]rune(build)) || p.PageSize != pageSize {
		return nil, errors.New("it is of another build or page size")
	}
	return &p, nil
}

// Fixed returns a store that has p for every build, and cannot be changed. It is for
// selftest's own runs, and for tests.
func Fixed(p Proof) Store { return fixed{p} }

type fixed struct{ proof Proof }

var errFixed = errors.New("a fixed proof cannot be changed")

func (f fixed) Load(_ context.Context, build string, pageSize int) (*Proof, error) {
	p := f.proof
	p.Format, p.Build, p.PageSize = Format, build, pageSize
	return &p, nil
}

func (fixed) Save(context.Context, *Proof) error          { return errFixed }
func (fixed) Withdraw(context.Context, string, int) error { return errFixed }
