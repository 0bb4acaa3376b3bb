// Package litestore keeps a pipeline's state in a SQLite file, and gives the
// SQLite target the transactions in which it writes its rows.
package litestore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/syphon-cdc/syphon/internal/change"
	"github.com/syphon-cdc/syphon/internal/target/internal/rules"
)

// SQLite has no queue for its write lock. A waiter tries often, and a process
// that writes without a break leaves a gap now and then for it to get in.
const (
	lockTimeout = 30 * time.Second
	lockPoll    = time.Millisecond
	longestTurn = 250 * time.Millisecond
	gap         = 5 * time.Millisecond

	waitWhenBusy = "pragma busy_timeout = 10000"
)

// DB is one pipeline's handle on a file, which is created by the first write.
type DB struct {
	path, pipeline   string
	readers, writers *sql.DB
	claimed          atomic.Value // string: the ID of the state last claimed

	// turn queues this process's writers, and guards the fields below it.
	turn                chan struct{}
	inWAL               bool
	busySince, lastDone time.Time
}

// Open touches nothing. path must be absolute.
func Open(path, pipeline string) (*DB, error) { return open(path, pipeline, sqlite.NewConnector) }

func open(path, pipeline string, connector func(name string) (driver.Connector, error)) (*DB, error) {
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	name := file.String() + "?_pragma=busy_timeout(10000)"
	// A connection in read-only mode would leave its WAL files behind.
	readers, err := connector(name + "&mode=rw&_pragma=query_only(1)")
	if err != nil {
		return nil, err
	}
	writers, err := connector(name + "&_pragma=synchronous(full)")
	if err != nil {
		return nil, err
	}
	db := &DB{path: path, pipeline: pipeline, readers: sql.OpenDB(readers), writers: sql.OpenDB(writers), turn: make(chan struct{}, 1)}
	db.claimed.Store("")
	return db, nil
}

// Close closes the file.
func (db *DB) Close() error { return errors.Join(db.readers.Close(), db.writers.Close()) }

// Exists reports whether the file has been created.
func (db *DB) Exists() bool {
	_, err := os.Stat(db.path)
	return !errors.Is(err, fs.ErrNotExist)
}

// View calls f within a read transaction, unless there is no file.
func (db *DB) View(ctx context.Context, f func(*sql.Conn) error) error {
	if !db.Exists() {
		return nil
	}
	return db.use(ctx, db.readers, func(c *sql.Conn) error {
		if _, err := c.ExecContext(ctx, "begin"); err != nil {
			return err
		}
		defer rollBack(c)
		return f(c)
	})
}

// Connect lends f a connection that can write, and classifies f's error.
func (db *DB) Connect(ctx context.Context, f func(*sql.Conn) error) error {
	return db.use(ctx, db.writers, f)
}

func (db *DB) use(ctx context.Context, pool *sql.DB, f func(*sql.Conn) error) error {
	c, err := pool.Conn(ctx)
	if err == nil {
		defer func() { _ = c.Close() }() // fails only if f has discarded it
		err = f(c)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if _, blamed := errors.AsType[*change.TableError](err); blamed || Code(err) == 0 {
		return err
	}
	err = fmt.Errorf("SQLite file %s: %w", db.path, err)
	if Passing(err) {
		return change.Transient(err)
	}
	return err
}

// Code returns SQLite's primary result code, or 0 for any other error.
func Code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// Passing reports whether a retry may cure an error of SQLite's.
func Passing(err error) bool {
	switch Code(err) {
	case codes.SQLITE_BUSY, codes.SQLITE_LOCKED, codes.SQLITE_PROTOCOL, codes.SQLITE_FULL, codes.SQLITE_IOERR, codes.SQLITE_NOMEM:
		return true
	}
	return false
}

// rollBack ends the transaction. It fails only when there is none, as after a
// commit or an error that SQLite rolled back for.
func rollBack(c *sql.Conn) { _, _ = c.ExecContext(context.Background(), "rollback") }

// Transact calls f with the file's write lock, and commits unless f fails.
func (db *DB) Transact(ctx context.Context, c *sql.Conn, f func() error) error {
	select {
	case db.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		db.lastDone = time.Now()
		<-db.turn
	}()
	if idle := time.Since(db.lastDone); idle >= gap {
		db.busySince = time.Now()
	} else if time.Since(db.busySince) > longestTurn {
		time.Sleep(gap - idle)
		db.busySince = time.Now()
	}
	defer rollBack(c)
	if err := db.begin(ctx, c); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The driver may report a cancellation for a commit that went through.
	_, err := c.ExecContext(context.WithoutCancel(ctx), "commit")
	return err
}

func (db *DB) begin(ctx context.Context, c *sql.Conn) error {
	// SQLite's own waiting backs off to ten tries a second, and misses gaps.
	begin := "pragma busy_timeout = 0; begin immediate"
	if !db.inWAL {
		begin = "pragma journal_mode = wal; " + begin
	}
	var err error
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(lockPoll) {
		if _, err = c.ExecContext(ctx, begin); Code(err) != codes.SQLITE_BUSY || time.Now().After(deadline) {
			break
		}
	}
	db.inWAL = db.inWAL || err == nil
	if Code(err) == codes.SQLITE_BUSY {
		err = fmt.Errorf("another process has held the write lock for %s: %w", lockTimeout, err)
	}
	if _, restoreErr := c.ExecContext(context.WithoutCancel(ctx), waitWhenBusy); err == nil {
		return restoreErr
	}
	return err
}

// Locate returns the one absolute name of a file that need not exist, though
// its directory must.
func Locate(path string) (string, error) {
	if path == "" {
		return "", errors.New("the target's `url` names no file")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		if info, err := os.Stat(resolved); err == nil && info.IsDir() {
			return "", fmt.Errorf("target %s is a directory; name a file in it", path)
		}
		return resolved, nil
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("directory %s does not exist; create it, or correct the target's `url`", rules.OneLine(filepath.Dir(path)))
	}
	if err != nil {
		return "", fmt.Errorf("target %s: %w", path, err)
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory; correct the target's `url`", dir)
	}
	return filepath.Join(dir, filepath.Base(path)), nil
}

// Located is Locate for a file whose folder may be missing for now.
func Located(path string) string {
	if located, err := Locate(path); err == nil {
		return located
	}
	return path
}
