package store

import (
	"context"
	"errors"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// Identity returns the key with which every server calls brokers. If there is none yet, it is fresh.
func (s *Store) Identity(ctx context.Context, fresh []byte) ([]byte, error) {
	const place = "identity for brokers"
	if err := s.durable.exec(ctx, "insert into identities values ('brokers', $1) on conflict do nothing", s.key.Seal(fresh, place)); err != nil {
		return nil, err
	}
	sealed, err := one(ctx, s.durable, only[[]byte], "select sealed from identities where purpose = 'brokers'")
	if err != nil {
		return nil, err
	}
	return s.key.Open(sealed, place)
}

const brokerColumns = "fingerprint, state, address, sources, joined, joined_from"

func brokerFields(b *api.Broker) []any {
	return []any{&b.Fingerprint, &b.State, &b.Address, fromJSON(&b.Sources), moment(&b.Joined), &b.JoinedFrom}
}

// Brokers lists them by address.
func (s *Store) Brokers(ctx context.Context) ([]api.Broker, error) {
	return list(ctx, s.durable, brokerFields, "select "+brokerColumns+" from brokers order by address, joined")
}

// Broker finds one.
func (s *Store) Broker(ctx context.Context, fingerprint string) (api.Broker, error) {
	return one(ctx, s.durable, brokerFields, "select "+brokerColumns+" from brokers where fingerprint = $1", fingerprint)
}

// JoinBroker makes one pending. One that is approved stays as it was approved.
func (s *Store) JoinBroker(ctx context.Context, b api.Broker) (api.Broker, error) {
	return one(ctx, s.durable, brokerFields, `insert into brokers values ($1, 'pending', $2, $3, {now}, $4)
		on conflict (fingerprint) do update set joined = excluded.joined, joined_from = excluded.joined_from,
			state = case brokers.state when 'approved' then brokers.state else excluded.state end,
			address = case brokers.state when 'approved' then brokers.address else excluded.address end,
			sources = case brokers.state when 'approved' then brokers.sources else excluded.sources end
		returning `+brokerColumns, b.Fingerprint, b.Address, toJSON(b.Sources), b.JoinedFrom)
}

// ApproveBroker fails with ErrConflict if another is approved at that address, or this one is gone.
func (s *Store) ApproveBroker(ctx context.Context, b api.Broker) (api.Broker, error) {
	b, err := one(ctx, s.durable, brokerFields, `update brokers set state = 'approved', address = $2, sources = $3 where fingerprint = $1
		and not exists (select 1 from brokers o where o.state = 'approved' and o.address = $2 and o.fingerprint <> $1)
		returning `+brokerColumns, b.Fingerprint, b.Address, toJSON(b.Sources))
	if errors.Is(err, ErrNotFound) {
		err = ErrConflict
	}
	return b, err
}

// RevokeBroker keeps its entry, so that it can be approved again.
func (s *Store) RevokeBroker(ctx context.Context, fingerprint string) (api.Broker, error) {
	return one(ctx, s.durable, brokerFields, "update brokers set state = 'revoked' where fingerprint = $1 returning "+brokerColumns, fingerprint)
}

// RemoveBroker forgets one.
func (s *Store) RemoveBroker(ctx context.Context, fingerprint string) error {
	return s.durable.change(ctx, ErrNotFound, "delete from brokers where fingerprint = $1", fingerprint)
}
