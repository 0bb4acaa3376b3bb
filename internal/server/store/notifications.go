package store

import (
	"context"
	"time"

	"github.com/syphon-cdc/syphon/internal/server/api"
)

// Notification is a stored one. A pipeline has at most one open on each topic.
type Notification struct {
	api.Notification
	Topic string
}

const notificationColumns = "id, name, topic, target, table_name, severity, message, action, raised, resolved"

func notificationFields(n *Notification) []any {
	return []any{&n.ID, &n.Pipeline, &n.Topic, &n.Target, &n.Table, &n.Severity, &n.Message, &n.Action, moment(&n.Raised), optionalMoment(&n.Resolved)}
}

// Raise fails with ErrNotFound if the topic has one open, or the pipeline is gone.
func (s *Store) Raise(ctx context.Context, n Notification) (Notification, error) {
	return one(ctx, s.durable, notificationFields, `insert into notifications (pipeline, name, topic, target, table_name, severity, message, action, raised)
		select id, name, $2, $3, $4, $5, $6, $7, {now} from pipelines where id = $1 on conflict do nothing returning `+notificationColumns,
		fold(n.Pipeline), n.Topic, n.Target, n.Table, n.Severity, n.Message, n.Action)
}

// Reword updates the message and the action of one.
func (s *Store) Reword(ctx context.Context, n Notification) error {
	return s.figures.exec(ctx, "update notifications set message = $1, action = $2 where id = $3", n.Message, n.Action, n.ID)
}

// Resolve fails with ErrNotFound if it is not open.
func (s *Store) Resolve(ctx context.Context, id int64) (Notification, error) {
	return one(ctx, s.durable, notificationFields, "update notifications set resolved = {now} where id = $1 and resolved is null returning "+notificationColumns, id)
}

// Notifications lists the newest of a pipeline, or of all if it is empty.
func (s *Store) Notifications(ctx context.Context, pipeline string, openOnly bool, limit int) ([]Notification, error) {
	return list(ctx, s.figures, notificationFields, "select "+notificationColumns+
		" from notifications where $1 in ('', pipeline) and (resolved is null or not $2) order by id desc limit $3", fold(pipeline), openOnly, limit)
}

// DeliveryLife is how long a webhook is tried.
const DeliveryLife = 24 * time.Hour

// Delivery is a call to a webhook that has yet to succeed.
type Delivery struct {
	ID       int64
	Body     []byte
	Attempts int
}

// Enqueue adds a delivery. hook tells webhooks apart, and is not their URL, which may be secret.
func (s *Store) Enqueue(ctx context.Context, hook string, body []byte) error {
	return s.durable.exec(ctx, "insert into deliveries (hook, body, attempts, created, due) values ($1, $2, 0, {now}, 0)", hook, body)
}

// NextDelivery takes a hook's oldest if that is due, and keeps it from other servers for a
// while. It fails with ErrNotFound otherwise, so that deliveries stay in order.
func (s *Store) NextDelivery(ctx context.Context, hook string, hold time.Duration) (Delivery, error) {
	return one(ctx, s.figures, func(d *Delivery) []any { return []any{&d.ID, &d.Body, &d.Attempts} },
		`update deliveries set attempts = attempts + 1, due = {now} + $2
		where id = (select min(id) from deliveries where hook = $1) and due <= {now} returning id, body, attempts`, hook, hold.Milliseconds())
}

// Postpone sets when a delivery is next tried.
func (s *Store) Postpone(ctx context.Context, id int64, wait time.Duration) error {
	return s.figures.exec(ctx, "update deliveries set due = {now} + $1 where id = $2", wait.Milliseconds(), id)
}

// Delivered removes a delivery.
func (s *Store) Delivered(ctx context.Context, id int64) error {
	return s.durable.exec(ctx, "delete from deliveries where id = $1", id)
}
