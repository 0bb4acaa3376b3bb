package ase

import (
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/syphon-cdc/syphon/internal/sim/ase/datum"
	"github.com/syphon-cdc/syphon/internal/sim/ase/translog"
	"github.com/syphon-cdc/syphon/internal/sim/lenient"
	"github.com/syphon-cdc/syphon/internal/sim/store"
	"github.com/syphon-cdc/syphon/internal/sim/tsql"
	"github.com/syphon-cdc/syphon/internal/wire/charset"
)

// Deviation names one way to differ from what ASE is believed to do. Deviations exist to show that a test of a real
// server would notice the difference. The engine asks for them while it compiles, or once for a statement or scan,
// and not for each row.
type Deviation string

// The deviations. Effect describes each.
const (
	UnsignedCapped         Deviation = "unsigned-capped"
	MoneyInCents           Deviation = "money-in-cents"
	FloatAsReal            Deviation = "float-as-real"
	NoMicroseconds         Deviation = "no-microseconds"
	BlankAsNull            Deviation = "blank-as-null"
	VarbinaryPadded        Deviation = "varbinary-padded"
	TimestampReversed      Deviation = "timestamp-reversed"
	BigEndianUnicode       Deviation = "big-endian-unicode"
	TextSizeCapped         Deviation = "textsize-capped"
	ConvertsUnasked        Deviation = "converts-unasked"
	OtherUnicodeTable      Deviation = "other-unicode-table"
	HexAsText              Deviation = "hex-as-text"
	ASCIIUnicodeLiterals   Deviation = "ascii-unicode-literals"
	ConvertDropsFraction   Deviation = "convert-drops-fraction"
	ConvertRefusesToCut    Deviation = "convert-refuses-to-cut"
	RangeOmitsBound        Deviation = "range-omits-bound"
	UserTypesUnresolved    Deviation = "user-types-unresolved"
	SixteenIndexColumns    Deviation = "sixteen-index-columns"
	HiddenColumnUnmarked   Deviation = "hidden-column-unmarked"
	RowCountStale          Deviation = "row-count-stale"
	RowCountAfterTruncate  Deviation = "row-count-after-truncate"
	NextIdentityIsLast     Deviation = "next-identity-is-last"
	IdentityInBlocks       Deviation = "identity-in-blocks"
	InsertIgnoresOrder     Deviation = "insert-ignores-order"
	ReadsPassLocks         Deviation = "reads-pass-locks"
	ReadsWaitForInserts    Deviation = "reads-wait-for-inserts"
	ReadsAreDirty          Deviation = "reads-are-dirty"
	NoDirtyReads           Deviation = "no-dirty-reads"
	OtherLockError         Deviation = "other-lock-error"
	NowaitIgnored          Deviation = "nowait-ignored"
	LockTableSilent        Deviation = "lock-table-silent"
	EarlyEscalation        Deviation = "early-escalation"
	QuitIgnored            Deviation = "quit-ignored"
	NarrowSorts            Deviation = "narrow-sorts"
	ShortRows              Deviation = "short-rows"
	RollbackSparesTrigger  Deviation = "rollback-spares-trigger"
	SavepointSparesTrigger Deviation = "savepoint-spares-trigger"
	UpdateTestFalse        Deviation = "update-test-false"
	TriggerLeaksIdentity   Deviation = "trigger-leaks-identity"
	TriggerLeaksRowCount   Deviation = "trigger-leaks-rowcount"
	TriggerLeaksOptions    Deviation = "trigger-leaks-options"
	TriggerKeepsRowLimit   Deviation = "trigger-keeps-row-limit"
	NoOwnershipChain       Deviation = "no-ownership-chain"
	OneTrigger             Deviation = "one-trigger"
	ReplaceIgnored         Deviation = "replace-ignored"
	DropTriggerIgnored     Deviation = "drop-trigger-ignored"
	TextReversed           Deviation = "text-reversed"
	HiddenTextNoDepends    Deviation = "hidden-text-no-depends"
	FirstDisabledUnmarked  Deviation = "first-disabled-unmarked"
	LaterDisabledUnmarked  Deviation = "later-disabled-unmarked"
	SchemaCountNoAlter     Deviation = "schemacnt-ignores-alter"
	SchemaCountNoTriggers  Deviation = "schemacnt-ignores-triggers"
	SchemaCountNoDisable   Deviation = "schemacnt-ignores-disable"
	AddDropsTriggers       Deviation = "add-drops-triggers"
	ModifyDropsTriggers    Deviation = "modify-drops-triggers"
	AddDropsDependents     Deviation = "add-drops-dependents"
	LTLShortFloats         Deviation = "ltl-short-floats"
	LTLLittleEndianUnicode Deviation = "ltl-little-endian-unicode"
	LTLOmitsSavepoint      Deviation = "ltl-omits-savepoint"
	LTLOmitsLongUpdate     Deviation = "ltl-omits-long-update"
	LTLOmitsTruncate       Deviation = "ltl-omits-truncate"
	LTLResendsLate         Deviation = "ltl-resends-late"
	LTLUnsignedCapped      Deviation = "ltl-unsigned-capped"
	LTLMoneyInCents        Deviation = "ltl-money-in-cents"
	LTLNoMicroseconds      Deviation = "ltl-no-microseconds"
	LTLBlankAsNull         Deviation = "ltl-blank-as-null"
	LTLTimestampReversed   Deviation = "ltl-timestamp-reversed"
	LTLEndsAtZero          Deviation = "ltl-ends-at-zero"
	LTLShortStrings        Deviation = "ltl-short-strings"
	LTLASCIIText           Deviation = "ltl-ascii-text"
	LTLIdentityAsZero      Deviation = "ltl-identity-as-zero"
	LTLShortNames          Deviation = "ltl-short-names"
	LTLOmitsNulls          Deviation = "ltl-omits-nulls"
	LTLOmitsDeletes        Deviation = "ltl-omits-deletes"
	LTLOmitsUndo           Deviation = "ltl-omits-undo"
	LTLOmitsDDL            Deviation = "ltl-omits-ddl"
	LTLCommitsRollback     Deviation = "ltl-commits-rollback"
	LTLOneTransactionID    Deviation = "ltl-one-transaction-id"
	AgentEncryptsLogin     Deviation = "agent-encrypts-login"
	AgentLargerBuffer      Deviation = "agent-larger-buffer"
	AgentOptionsRenamed    Deviation = "agent-options-renamed"
	AgentStatusRenamed     Deviation = "agent-status-renamed"
	AgentUnlisted          Deviation = "agent-unlisted"
	MarkUnlisted           Deviation = "mark-unlisted"
	LongMarkUnlisted       Deviation = "long-mark-unlisted"
	UnmarkIgnored          Deviation = "unmark-ignored"
	PointUnlisted          Deviation = "point-unlisted"
	PointStays             Deviation = "point-stays"
	PointKept              Deviation = "point-kept"
)

// The deviations that need Options.Devices.
const (
	LogIgnoresPlace         Deviation = "log-ignores-place"
	LogIgnoresCount         Deviation = "log-ignores-count"
	LogSilentWhenGone       Deviation = "log-silent-when-gone"
	LogOmitsRows            Deviation = "log-omits-rows"
	LogOmitsPage            Deviation = "log-omits-page"
	LogRenamesDOL           Deviation = "log-renames-dol"
	LogMarkedInPlace        Deviation = "log-marked-in-place"
	LogDeferredOldRows      Deviation = "log-deferred-old-rows"
	LogOmitsCLR             Deviation = "log-omits-clr"
	LogCommitsRollback      Deviation = "log-commits-rollback"
	LogOmitsTruncate        Deviation = "log-omits-truncate"
	LogOmitsSplit           Deviation = "log-omits-split"
	LogOmitsForward         Deviation = "log-omits-forward"
	LogOmitsIndexKeys       Deviation = "log-omits-index-keys"
	LogOmitsLongUpdate      Deviation = "log-omits-long-update"
	RowsReversedNumeric     Deviation = "rows-reversed-numeric"
	RowsNoAdjustTable       Deviation = "rows-no-adjust-table"
	RowsForwardOffsets      Deviation = "rows-forward-offsets"
	RowsOtherStatus         Deviation = "rows-other-status"
	PageHeaderLonger        Deviation = "page-header-longer"
	CheckpointWritesNothing Deviation = "checkpoint-writes-nothing"
	PageIDRefused           Deviation = "pageid-refused"
	PageIDIgnored           Deviation = "pageid-ignored"
	PointNotSet             Deviation = "point-not-set"
	DumpPassesPoint         Deviation = "dump-passes-point"
)

var effects = map[Deviation]string{
	UnsignedCapped:         "an unsigned bigint is sent as at most 2^63 - 1",
	MoneyInCents:           "money is sent with two decimals",
	FloatAsReal:            "a float is sent with the precision of a real",
	NoMicroseconds:         "bigtime and bigdatetime are sent in whole milliseconds",
	BlankAsNull:            "a nullable varchar of one blank is sent as NULL",
	VarbinaryPadded:        "a varbinary is sent padded to its column's length",
	TimestampReversed:      "a timestamp is sent with its bytes reversed",
	BigEndianUnicode:       "Unicode types are sent in big-endian UTF-16",
	TextSizeCapped:         "set textsize cannot go above 32 KB",
	ConvertsUnasked:        "a client that names no character set gets conversion to cp850",
	OtherUnicodeTable:      "convert to a Unicode type reads its input as cp437",
	HexAsText:              "convert of binary to varchar gives hexadecimal digits",
	ASCIIUnicodeLiterals:   "a U& literal has a question mark for each character beyond ASCII",
	ConvertDropsFraction:   "convert to datetime drops the fraction of a second",
	ConvertRefusesToCut:    "convert of a string to a shorter one is an error",
	RangeOmitsBound:        "an index scan for <= leaves out the bound itself",
	UserTypesUnresolved:    "systypes.type is 0 for a user-defined type",
	SixteenIndexColumns:    "index_col is NULL past the 16th column",
	HiddenColumnUnmarked:   "syscolumns.status3 does not mark the column of an index on an expression",
	RowCountStale:          "row_count is always 0",
	RowCountAfterTruncate:  "row_count still counts the rows that truncate table removed",
	NextIdentityIsLast:     "next_identity gives the last value",
	IdentityInBlocks:       "sessions take identity values ten at a time, whatever identity grab size says",
	InsertIgnoresOrder:     "insert ... select ignores its order by",
	ReadsPassLocks:         "a reader passes every locked row",
	ReadsWaitForInserts:    "a reader waits for an uncommitted insert in a datarows table, as under trace flag 693",
	ReadsAreDirty:          "a reader sees uncommitted rows",
	NoDirtyReads:           "at isolation read uncommitted has no effect",
	OtherLockError:         "a lock time-out is error 1222",
	NowaitIgnored:          "set lock nowait has no effect",
	LockTableSilent:        "a lock table that times out sends no message",
	EarlyEscalation:        "a delete of over 100 rows locks its table",
	QuitIgnored:            "syb_quit() has no effect",
	NarrowSorts:            "a sort holds at most 200 columns",
	ShortRows:              "a row of a datarows table must be 200 bytes shorter",
	RollbackSparesTrigger:  "a rollback leaves the rows that triggers inserted",
	SavepointSparesTrigger: "a rollback to a savepoint leaves the rows that triggers inserted",
	UpdateTestFalse:        "update(column) is false in every trigger",
	TriggerLeaksIdentity:   "a trigger's @@identity outlasts it",
	TriggerLeaksRowCount:   "a trigger's @@rowcount outlasts it",
	TriggerLeaksOptions:    "a trigger's set options outlast it",
	TriggerKeepsRowLimit:   "set rowcount has no effect in a trigger",
	NoOwnershipChain:       "a trigger's use of its owner's tables is checked against the writing user",
	OneTrigger:             "a new trigger replaces the old one on 16.0 too",
	ReplaceIgnored:         "replacing a trigger leaves the old one in force",
	DropTriggerIgnored:     "drop trigger has no effect",
	TextReversed:           "syscomments numbers the pieces of a text from its end",
	HiddenTextNoDepends:    "sysdepends has no rows for an object whose text is hidden",
	FirstDisabledUnmarked:  "sysobjects does not mark a disabled trigger",
	LaterDisabledUnmarked:  "sysconstraints does not mark a disabled trigger",
	SchemaCountNoAlter:     "schemacnt stays when columns are altered",
	SchemaCountNoTriggers:  "schemacnt stays when a trigger is created or dropped",
	SchemaCountNoDisable:   "schemacnt stays when a trigger is disabled or enabled",
	AddDropsTriggers:       "adding a column drops the table's triggers",
	ModifyDropsTriggers:    "modifying a column drops the table's triggers",
	AddDropsDependents:     "adding a column drops other tables' triggers that use the table",
	LTLShortFloats:         "the Replication Agent sends a float with 15 digits",
	LTLLittleEndianUnicode: "the Replication Agent sends unichar and univarchar in little-endian UTF-16",
	LTLOmitsSavepoint:      "the Replication Agent does not send a rollback to a savepoint",
	LTLOmitsLongUpdate:     "the Replication Agent does not send an update of only text, unitext or image columns",
	LTLOmitsTruncate:       "the Replication Agent does not send truncate table",
	LTLResendsLate:         "a Replication Agent that resumes leaves out the first transaction to begin after the position given",
	LTLUnsignedCapped:      "the Replication Agent sends an unsigned bigint as at most 2^63 - 1",
	LTLMoneyInCents:        "the Replication Agent sends money with two decimals",
	LTLNoMicroseconds:      "the Replication Agent sends bigtime and bigdatetime in whole milliseconds",
	LTLBlankAsNull:         "the Replication Agent sends a varchar of one blank as NULL",
	LTLTimestampReversed:   "the Replication Agent sends a timestamp with its bytes reversed",
	LTLEndsAtZero:          "the Replication Agent ends a binary value at its first zero byte",
	LTLShortStrings:        "the Replication Agent cuts a varchar to 255 bytes",
	LTLASCIIText:           "the Replication Agent sends a question mark for each character of a varchar beyond ASCII",
	LTLIdentityAsZero:      "the Replication Agent sends an identity column as 0",
	LTLShortNames:          "the Replication Agent cuts a column's name to 63 bytes",
	LTLOmitsNulls:          "the Replication Agent leaves NULL columns out of a row",
	LTLOmitsDeletes:        "the Replication Agent sends no delete, not even as part of a change of keys",
	LTLOmitsUndo:           "the Replication Agent does not send the rollback of a statement that failed",
	LTLOmitsDDL:            "the Replication Agent sends no transaction for DDL",
	LTLCommitsRollback:     "the Replication Agent sends a rollback as a commit",
	LTLOneTransactionID:    "the Replication Agent gives every transaction the same id",
	AgentEncryptsLogin:     "the Replication Agent encrypts its password, whatever net password encryption says",
	AgentLargerBuffer:      "the Replication Agent's send buffer size is 4k by default",
	AgentOptionsRenamed:    "sp_config_rep_agent has another name for Config_Value",
	AgentStatusRenamed:     "sp_help_rep_agent has another name for sleep_status",
	AgentUnlisted:          "sysprocesses has no row for the Replication Agent",
	MarkUnlisted:           "sysobjects does not show that a table is marked for replication",
	LongMarkUnlisted:       "syscolumns does not show that a long column is replicated",
	UnmarkIgnored:          "sp_setreptable with false has no effect",
	PointUnlisted:          "syslogshold has no row for the secondary truncation point",
	PointStays:             "the secondary truncation point does not follow the answers to get truncation",
	PointKept:              "neither dbcc settrunc nor disabling the Replication Agent releases the secondary truncation point",

	LogIgnoresPlace:         "dbcc log starts at the oldest record, whatever place it is given",
	LogIgnoresCount:         "dbcc log lists every record, whatever count it is given",
	LogSilentWhenGone:       "dbcc log lists nothing, with no error, from a place that is not in the log",
	LogOmitsRows:            "dbcc log prints no rows",
	LogOmitsPage:            "dbcc log prints no pageno",
	LogRenamesDOL:           "dbcc log has other names for the records of data-only locking",
	LogMarkedInPlace:        "an update of a marked table is logged as that of an unmarked one",
	LogDeferredOldRows:      "the INOOP of a deferred update has the old row",
	LogOmitsCLR:             "a rollback logs no compensation records",
	LogCommitsRollback:      "a rollback is logged as a commit",
	LogOmitsTruncate:        "truncate table logs no TRUNCTAB",
	LogOmitsSplit:           "a page split logs no SPLIT",
	LogOmitsForward:         "a row that is forwarded logs no DOL_ROW_FORWARD",
	LogOmitsIndexKeys:       "a key that is changed in place logs no index records",
	LogOmitsLongUpdate:      "an update of only long values logs nothing for the row",
	RowsReversedNumeric:     "a stored numeric has its lowest byte first",
	RowsNoAdjustTable:       "an allpages row has no adjust table",
	RowsForwardOffsets:      "a data-only row has its offsets in the order of its columns",
	RowsOtherStatus:         "other bits mark a data-only row as deleted or forwarded",
	PageHeaderLonger:        "a page has 8 more bytes before its header",
	CheckpointWritesNothing: "a checkpoint writes no pages",
	PageIDRefused:           "dbcc settrunc has no pageid",
	PageIDIgnored:           "dbcc settrunc with pageid has no effect",
	PointNotSet:             "dbcc settrunc with valid has no effect",
	DumpPassesPoint:         "dump transaction frees the log beyond the secondary truncation point",
}

// Deviations lists them all, by name.
func Deviations() []Deviation { return slices.Sorted(maps.Keys(effects)) }

// Effect says what the deviation changes. It is empty for an unknown one.
func (d Deviation) Effect() string { return effects[d] }

func (srv *Server) deviates(d Deviation) bool { return srv.opts.Deviation == d }

func singleByte(name string) lenient.Charset {
	cs, err := charset.Lookup(name)
	if err != nil {
		panic(err) // the names are constants
	}
	return lenient.Charset{Charset: cs}
}

// distortion is what a deviation does to the values of a type, or nil.
func distortion(d Deviation, typ datum.Type, nullable bool) (distort func(*datum.Value)) {
	switch k := typ.Kind; {
	case d == UnsignedCapped && k == datum.UBigInt:
		distort = func(v *datum.Value) { *v = num(int64(min(datum.Bits(*v, typ), math.MaxInt64))) }
	case d == MoneyInCents && k.IsMoney():
		distort = func(v *datum.Value) { v.N -= v.N % 100 }
	case d == FloatAsReal && k == datum.Float:
		distort = func(v *datum.Value) { *v = datum.FromFloat(float64(float32(v.Float()))) }
	case d == NoMicroseconds && (k == datum.BigTime || k == datum.BigDateTime):
		distort = func(v *datum.Value) { v.N -= v.N % 1000 }
	case d == BlankAsNull && k == datum.VarChar && nullable:
		distort = func(v *datum.Value) { v.Null = v.S == " " }
	case d == VarbinaryPadded && k == datum.VarBinary:
		distort = func(v *datum.Value) { v.S += strings.Repeat("\x00", max(int(typ.Len)-len(v.S), 0)) }
	case d == TimestampReversed && typ.User == userTimestamp:
		distort = func(v *datum.Value) {
			b := []byte(v.S)
			slices.Reverse(b)
			v.S = string(b)
		}
	case d == BigEndianUnicode && k.IsUnicode():
		distort = func(v *datum.Value) { v.S = datum.DecodeUTF16(string(datum.SwapUnits(datum.AppendUTF16(nil, v.S)))) }
	}
	return distort
}

// logTwins do to the log what others do to a reply.
var logTwins = map[Deviation]Deviation{
	LTLUnsignedCapped: UnsignedCapped, LTLMoneyInCents: MoneyInCents, LTLNoMicroseconds: NoMicroseconds,
	LTLBlankAsNull: BlankAsNull, LTLTimestampReversed: TimestampReversed,
}

// logDistortion is what the deviation does to a column's values as an agent sends them, or nil.
func (srv *Server) logDistortion(col *translog.Column) func(*datum.Value) {
	switch d, k := srv.opts.Deviation, col.Type.Kind; {
	case d == LTLEndsAtZero && k.IsBinary():
		return func(v *datum.Value) { v.S, _, _ = strings.Cut(v.S, "\x00") }
	case d == LTLShortStrings && k == datum.VarChar:
		return func(v *datum.Value) { v.S = v.S[:min(len(v.S), 255)] }
	case d == LTLASCIIText && k == datum.VarChar:
		return func(v *datum.Value) { v.S = asciiOnly(tsql.Literal{Text: v.S}).Text }
	case d == LTLIdentityAsZero && col.Identity:
		return func(v *datum.Value) { *v = zero }
	}
	return distortion(logTwins[srv.opts.Deviation], col.Type, true)
}

// distorted applies the deviations in how a value is sent.
func (r *reply) distorted(encode cellEncoder, position int, col *column) cellEncoder {
	distort := distortion(r.s.srv.opts.Deviation, col.typ, col.nullable)
	if distort == nil {
		return encode
	}
	return func(b []byte, v datum.Value) []byte {
		if distort(&v); v.Null {
			return r.wire[position].AppendNull(b)
		}
		return encode(b, v)
	}
}

// deviantOperand applies the deviations of an explicit conversion, to the value that is about to be converted.
func (c *compiler) deviantOperand(e expr, to datum.Type) expr {
	env := c.s.env
	switch d, from := c.s.srv.opts.Deviation, e.typ.Kind; {
	case d == OtherUnicodeTable && from.IsCharacter() && to.Kind.IsUnicode():
		env.Charset = singleByte("cp437")
		return apply(e, to, env.Converter(e.typ, to, datum.Explicit))
	case d == HexAsText && from.IsBinary() && to.Kind == datum.VarChar:
		return apply(e, varchar(datum.MaxLength), func(v datum.Value) datum.Value { return str(hex.EncodeToString([]byte(v.S))) })
	case d == ConvertDropsFraction && to.Kind == datum.DateTime:
		return apply(c.convert(e, to, datum.Explicit), to, func(v datum.Value) datum.Value { return num(v.N - v.N%1_000_000) })
	case d == ConvertRefusesToCut && from.IsString() && to.Kind.IsString():
		env.StringTruncation = true
		return apply(e, to, env.Converter(e.typ, to, datum.Store))
	}
	return e
}

func asciiOnly(x tsql.Literal) *tsql.Literal {
	x.Text = strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			return '?'
		}
		return r
	}, x.Text)
	return &x
}

// spareTriggerInserts commits the rows that triggers have inserted since mark, so that undoing the rest leaves them.
func (s *session) spareTriggerInserts(mark int) {
	rest := slices.DeleteFunc(s.undo[mark:], func(c change) bool {
		spared := c.byTrigger && c.old == ""
		if spared {
			c.table.heap.SetLock(c.id, store.Lock{})
		}
		return spared
	})
	s.undo = s.undo[:mark+len(rest)]
}

// deviateAfterAlter applies the deviations of an alter table that has succeeded.
func (s *session) deviateAfterAlter(o *object, action string) {
	var dropped []*object
	switches := action == "enable" || action == "disable"
	switch d := s.srv.opts.Deviation; {
	case d == SchemaCountNoAlter && !switches, d == SchemaCountNoDisable && switches:
		o.schemaCount--
	case d == AddDropsTriggers && action == "add", d == ModifyDropsTriggers && action == "modify":
		dropped = o.childrenOf(kindTrigger)
	case d == AddDropsDependents && action == "add":
		dropped = slices.DeleteFunc(slices.Clone(o.usedBy), func(m *object) bool { return m.kind != kindTrigger || m.parent == o })
	}
	for _, trigger := range dropped {
		s.unregister(trigger)
	}
}
