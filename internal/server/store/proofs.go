package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/source/ase/logscan/proof"
)

// Proofs has selftest's, for all the hosts.
func (s *Store) Proofs() proof.Store { return proofs{s} }

type proofs struct{ store *Store }

func (p proofs) Load(ctx context.Context, build string, pageSize int) (*proof.Proof, error) {
	data, err := one(ctx, p.store.durable, only[[]byte], "select proof from proofs where id = $1", proof.Key(build, pageSize))
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, change.Transient(fmt.Errorf("read selftest's proof: %w", err))
	}
	found, err := proof.Decode(data, build, pageSize)
	if err != nil {
		return nil, fmt.Errorf("read selftest's proof: %w; run `syphon selftest FILE` to replace it", err)
	}
	return found, nil
}

func (p proofs) Save(ctx context.Context, shown *proof.Proof) error {
	data, err := proof.Encode(shown)
	if err != nil {
		return err
	}
	return p.store.durable.exec(ctx, "insert into proofs values ($1, $2) on conflict (id) do update set proof = excluded.proof", proof.Key(shown.Build, shown.PageSize), data)
}

func (p proofs) Withdraw(ctx context.Context, build string, pageSize int) error {
	return p.store.durable.exec(ctx, "delete from proofs where id = $1", proof.Key(build, pageSize))
}

func listingPlace(job string) string { return "listing of job " + job }

// KeepListing stores the log of a selftest's scratch tables, for as long as its job.
func (s *Store) KeepListing(ctx context.Context, job string, text []byte) error {
	return s.durable.exec(ctx, "insert into listings values ($1, $2)", job, s.key.Seal(text, listingPlace(job)))
}

// Listing fails with ErrNotFound if the job has none.
func (s *Store) Listing(ctx context.Context, job string) ([]byte, error) {
	sealed, err := one(ctx, s.durable, only[[]byte], "select sealed from listings where job = $1", job)
	if err != nil {
		return nil, err
	}
	return s.key.Open(sealed, listingPlace(job))
}
