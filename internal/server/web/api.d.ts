// The API's bodies, as internal/server/api has them. A test keeps their keys in step.
declare namespace Api {
  type Role = 'viewer' | 'operator' | 'admin';
  type Health = 'failing' | 'warning' | 'starting' | 'healthy' | 'paused' | 'stopped' | 'finished' | 'draft';
  type Advice = 'start' | 'resume' | 'accept' | 'reload' | 'verify' | 'repair' | 'retry' | 'remove' | 'setup' | 'adopt' | 'selftest' | 'edit';
  type JobKind = 'verify' | 'repair' | 'retry' | 'prepare_cutover' | 'cutover' | 'undo_cutover' | 'setup' | 'selftest' | 'remove_tables' | 'remove';
  type From = 'stopped' | 'copy' | 'now';

  interface Methods { oidc: boolean }
  interface SignIn { name?: string; password?: string; link?: string }
  interface Session { user: User; role: Role; csrf?: string; by_link?: boolean }
  interface User { name: string; role: Role; disabled: boolean; has_password: boolean; oidc: boolean; created: string }
  interface NewUser { name: string; role: Role }
  interface UserChange { role?: Role; disabled?: boolean }
  interface Link { url: string; expires: string }
  interface PasswordChange { current?: string; password: string }
  interface Token { id: string; user: string; label: string; role: Role; created: string; expires?: string; secret?: string }
  interface NewToken { label: string; role?: Role; days?: number }
  interface AuditEntry { id: number; at: string; user: string; address: string; action: string; subject: string; detail: string; status: number }
  interface Server { version: string; name: string; shared: boolean; hosts: Host[] }
  interface Host { name: string; standby: boolean; pipelines: number }
  interface Broker { fingerprint: string; state: 'pending' | 'approved' | 'revoked'; address: string; sources: string[]; joined: string; joined_from: string }
  interface Approval { address?: string; sources?: string[] }
  interface JoinCode { code: string; url: string; expires: string }

  interface Pipeline {
    name: string; health: Health; message?: string; started: boolean; from?: 'copy' | 'now'; host?: string; source: Source; targets: Target[]; updated?: string;
    tables: number; states: Record<string, number>; rate: number; lag_seconds: number | null; backlog: number | null; set_aside_rows: number;
    copied_rows: number; estimated_rows: number;
  }
  interface Source { kind: string; address: string; capture: string }
  interface Target { name: string; kind: string; address: string; sql: boolean; cut_over?: boolean; log?: LogStatus }
  interface LogStatus { held_bytes: number | null; active_bytes?: number; spool_bytes: number | null; spool_limit_bytes: number; warnings?: string[] }
  interface Tables { total: number; tables: Table[] }
  interface Table {
    target: string; table: string; state: string; copied_rows: number; estimated_rows?: number; backlog: number | null;
    lag_seconds: number | null; replaced_values?: number; set_aside_rows?: number; verified?: Verdict; error?: string; warning?: string;
    changes: number; rate: number;
  }
  interface Verdict { at: string; differences: number; unrepaired: number; error?: string }
  interface Sample { at: string; rate: number; lag_seconds: number | null; backlog: number | null }
  interface Notification {
    id: number; pipeline: string; target?: string; table?: string; severity: 'error' | 'warning'; message: string; action?: Advice;
    raised: string; resolved?: string;
  }
  interface Event { seq: number; at: string; target: string; table: string; op: string; key: string; cells: Cell[] }
  interface Cell { column: string; value: string | null; changed?: boolean; before?: string; unavailable?: boolean }

  interface Start { from?: From }
  interface Choice { tables?: string[]; target?: string }
  interface Resume extends Choice { accept?: boolean }
  interface Reload extends Choice { all?: boolean; from?: 'copy' | 'now' }
  interface Verify extends Choice { repair?: boolean }
  interface Setup extends Choice { adopt?: boolean }
  interface Affected { tables: string[] }
  interface SetAside { rows: AsideRow[]; next?: string }
  interface AsideRow { table: string; key: string; column?: string; error: string; values: Record<string, string | null>; at: string }
  interface Query { sql: string; side: 'source' | 'target'; target?: string; rows?: number; seconds?: number }
  interface QueryResult { columns: string[]; rows: (string | null)[][]; truncated: boolean }
  interface Cutover { step: 'prepare' | 'finish' | 'undo'; target?: string; full?: boolean }
  interface CutoverPlan { prepare: string[]; finish: string[]; afterwards: string[]; left: Leftover[]; unmet: string[] }
  interface Leftover { kind: string; name: string; table?: string; detail?: string }

  interface Job {
    id: string; pipeline: string; kind: JobKind; target?: string; user: string; state: 'running' | 'done' | 'failed' | 'cancelled'; began: string; ended?: string;
    message?: string; progress?: Progress[]; report?: Report; left?: Leftover[]; selftest?: SelftestReport;
  }
  interface SelftestReport { build: string; page_size: number; cases: SelftestCase[]; listing: boolean }
  interface SelftestCase { name: string; outcome: 'passed' | 'failed' | 'skipped'; fact: string; detail?: string }
  interface Progress { work: string; table: string; rows: number; total: number }
  interface Report { name: string; equal: boolean; tables: TableReport[] }
  interface TableReport {
    table: string; source_rows: number; target_rows: number; missing: number; extra: number; different: number; repaired?: number;
    unsettled?: number; others?: number; differences: Difference[]; since?: string; note?: string; error?: string;
  }
  interface Difference { kind: string; key: string; columns?: string[]; count: number }

  interface Text { yaml?: string; document?: Keys.Pipeline }
  interface Document { yaml: string; document: Keys.Pipeline; revision?: number }
  interface NewPipeline extends Text { start?: Start }
  interface Trial extends Text { pipeline?: string }
  interface PreviewRequest extends Trial { tables: string[]; target?: string }
  interface Findings { ready: boolean; findings: Finding[] }
  interface Finding { severity: 'error' | 'warning' | 'note'; target?: string; table?: string; message: string; sql?: string }
  interface Object { owner: string; name: string; view?: boolean }
  interface TablePreview {
    table: string; target: string; estimated_rows: number; view: boolean; follows: boolean; key: string[]; columns: ColumnPreview[];
    ddl: string; error?: string;
  }
  interface ColumnPreview { name: string; source_type: string; nullable: boolean; included: boolean; readable: boolean; target: string; target_type: string }
}

// The keys of a pipeline document that the wizard knows. It carries the others along untouched.
declare namespace Keys {
  interface Pipeline {
    name?: string; source?: Source; target?: Target; targets?: Target[]; tables?: Table[]; except?: string[];
  }
  interface Side { url?: string; password?: string; tls?: TLS; client?: string; server?: string; pool?: boolean; bcp?: {password?: string} }
  interface TLS { mode?: string; ca?: string; cert?: string; key?: string; server_name?: string; trust_store?: Store; key_store?: Store }
  interface Store { path?: string; password?: string; key_password?: string }
  interface Source extends Side {
    capture?: string; setup?: string; charset?: string; trim?: boolean; repagent?: {listen?: string | number; advertise?: string}; logscan?: LogScan;
  }
  interface LogScan { mark?: boolean; accept_growth?: boolean; dump_log?: boolean; broker?: {address?: string}; heartbeat?: {every?: string} }
  interface Target extends Side {
    name?: string; schema?: string; names?: string; existing?: string; on_refused?: string; kafka?: {prefix?: string; sasl?: string};
  }
  interface Table {
    name: string; target?: string; key?: string[]; columns?: string[]; exclude?: string[]; where?: string; lock?: boolean;
    rename?: Record<string, string>; types?: Record<string, string>;
  }
}
