package store

import (
	"context"
	"time"
)

// withHolder joins each pipeline to its holder, if that is alive. A host thus renews all its
// leases by renewing its own row.
const withHolder = "pipelines p left join hosts h on h.id = p.holder and h.expires > {now}"

// Host is one life of a server process.
type Host struct {
	ID, Name, URL string
	Standby       bool
	// Addresses says whether it has each of the pipelines' floating addresses, once it has looked.
	Addresses map[string]bool
}

// Renew keeps the host alive for that long from now.
func (s *Store) Renew(ctx context.Context, h Host, life time.Duration) error {
	return s.durable.exec(ctx, `insert into hosts values ($1, $2, $3, $4, $5, {now} + $6)
		on conflict (id) do update set addresses = excluded.addresses, expires = excluded.expires`,
		h.ID, h.Name, h.URL, h.Standby, toJSON(h.Addresses), life.Milliseconds())
}

// Retire gives up all of a host's leases.
func (s *Store) Retire(ctx context.Context, id string) error {
	if err := s.durable.exec(ctx, "update pipelines set holder = '' where holder = $1", id); err != nil {
		return err
	}
	return s.durable.exec(ctx, "update hosts set expires = {now} where id = $1", id)
}

// RetireAll is for a server that knows itself to be the only one.
func (s *Store) RetireAll(ctx context.Context) error {
	if err := s.durable.exec(ctx, "update pipelines set holder = ''"); err != nil {
		return err
	}
	return s.durable.exec(ctx, "delete from hosts")
}

// Hosts lists those that are alive.
func (s *Store) Hosts(ctx context.Context) ([]Host, error) {
	return list(ctx, s.durable, func(h *Host) []any { return []any{&h.ID, &h.Name, &h.URL, &h.Standby, fromJSON(&h.Addresses)} },
		"select id, name, url, standby, addresses from hosts where expires > {now} order by name, id")
}

// LastURL is that of the server which was alive last.
func (s *Store) LastURL(ctx context.Context) (string, error) {
	return one(ctx, s.durable, only[string], "select url from hosts order by expires desc limit 1")
}

// Lease is what a host must know of each pipeline from moment to moment.
type Lease struct {
	Name, Generation string
	Nudges           int64
	Outline          Outline
	// Holder is empty if no host that is alive has it. Lapsed then names one whose lease ran out.
	Holder, Lapsed string
}

// Leases lists them by name.
func (s *Store) Leases(ctx context.Context) ([]Lease, error) {
	return list(ctx, s.durable, func(l *Lease) []any {
		return []any{&l.Name, &l.Generation, &l.Nudges, fromJSON(&l.Outline), &l.Holder, &l.Lapsed}
	}, "select p.name, generation, nudges, outline, coalesce(h.id, ''), coalesce(dead.name, '') from "+withHolder+
		" left join hosts dead on dead.id = p.holder and h.id is null order by p.id")
}

// Acquire fails with ErrConflict if a host that is alive has the lease.
func (s *Store) Acquire(ctx context.Context, name, host string) error {
	// The holder is read first, since PostgreSQL would check the new one of a racing
	// statement against hosts as they were before that had renewed.
	was, err := one(ctx, s.durable, only[string], "select holder from pipelines where id = $1", fold(name))
	if err != nil {
		return err
	}
	return s.durable.change(ctx, ErrConflict, `update pipelines set holder = $1 where id = $2 and holder = $3
		and not exists (select 1 from hosts h where h.id = $3 and h.expires > {now})`, host, fold(name), was)
}

// Release gives up one lease.
func (s *Store) Release(ctx context.Context, name, host string) error {
	return s.durable.exec(ctx, "update pipelines set holder = '' where id = $1 and holder = $2", fold(name), host)
}
