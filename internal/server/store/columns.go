package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"time"
)

// scanner makes a sql.Scanner of a function, which is not called for NULL.
type scanner[T any] func(T) error

func (f scanner[T]) Scan(src any) error {
	var value sql.Null[T]
	if err := value.Scan(src); err != nil || !value.Valid {
		return err
	}
	return f(value.V)
}

func moment(t *time.Time) sql.Scanner {
	return scanner[int64](func(ms int64) error {
		*t = time.UnixMilli(ms).UTC()
		return nil
	})
}

func optionalMoment(t **time.Time) sql.Scanner {
	return scanner[int64](func(ms int64) error {
		*t = new(time.UnixMilli(ms).UTC())
		return nil
	})
}

func fromJSON[T any](value *T) sql.Scanner {
	return scanner[[]byte](func(data []byte) error { return json.Unmarshal(data, value) })
}

func toJSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("a %T cannot be stored: %v", value, err)) // our own types all can
	}
	return data
}

// fromSealed reads JSON that was encrypted for a place. The place may depend on earlier columns.
func fromSealed[T any](key *Key, value *T, place func() string) sql.Scanner {
	return scanner[[]byte](func(sealed []byte) error {
		data, err := key.Open(sealed, place())
		if err != nil {
			return err
		}
		return json.Unmarshal(data, value)
	})
}
