// The routes of the API, with their types.
import {call} from './http.js';

const root = '/api/v1';
const part = encodeURIComponent;

/**
 * A query string of the values that are set.
 * @param {Record<string, string | number | boolean | undefined>} values
 */
export function query(values) {
  const set = Object.entries(values).filter(([, value]) => value);
  return set.length ? `?${new URLSearchParams(set.map(([name, value]) => [name, String(value)]))}` : '';
}

/** @param {string} job */
export function listingURL(job) {
  return `${root}/jobs/${part(job)}/listing`;
}

export const api = {
  /** @type {() => Promise<Api.Methods>} */
  methods: () => call('GET', '/auth/methods'),
  /** @type {(body: Api.SignIn) => Promise<Api.Session>} */
  signIn: body => call('POST', `${root}/session`, body),
  /** @type {() => Promise<Api.Session>} */
  session: () => call('GET', `${root}/session`),
  /** @type {() => Promise<void>} */
  signOut: () => call('DELETE', `${root}/session`),
  /** @type {(body: Api.PasswordChange) => Promise<void>} */
  setPassword: body => call('PUT', `${root}/account/password`, body),
  /** @type {() => Promise<Api.Token[]>} */
  tokens: () => call('GET', `${root}/tokens`),
  /** @type {(body: Api.NewToken) => Promise<Api.Token>} */
  addToken: body => call('POST', `${root}/tokens`, body),
  /** @type {(id: string) => Promise<void>} */
  revokeToken: id => call('DELETE', `${root}/tokens/${part(id)}`),
  /** @type {() => Promise<Api.Server>} */
  server: () => call('GET', `${root}/server`),
  /** @type {() => Promise<Api.Pipeline[]>} */
  pipelines: () => call('GET', `${root}/pipelines`),
  /** @type {(body: Api.NewPipeline) => Promise<Api.Pipeline>} */
  addPipeline: body => call('POST', `${root}/pipelines`, body),
  /** @type {(filter: {pipeline?: string, open?: boolean}) => Promise<Api.Notification[]>} */
  notifications: filter => call('GET', `${root}/notifications${query(filter)}`),
  /** @type {(id: string) => Promise<Api.Job>} */
  job: id => call('GET', `${root}/jobs/${part(id)}`),
  /** @type {(id: string) => Promise<void>} */
  cancelJob: id => call('POST', `${root}/jobs/${part(id)}/cancel`),
  /** @type {() => Promise<Api.User[]>} */
  users: () => call('GET', `${root}/users`),
  /** @type {(body: Api.NewUser) => Promise<Api.Link>} */
  addUser: body => call('POST', `${root}/users`, body),
  /** @type {(name: string, body: Api.UserChange) => Promise<Api.User>} */
  changeUser: (name, body) => call('PATCH', `${root}/users/${part(name)}`, body),
  /** @type {(name: string) => Promise<void>} */
  removeUser: name => call('DELETE', `${root}/users/${part(name)}`),
  /** @type {(name: string) => Promise<Api.Link>} */
  link: name => call('POST', `${root}/users/${part(name)}/link`),
  /** @type {() => Promise<Api.Broker[]>} */
  brokers: () => call('GET', `${root}/brokers`),
  /** @type {() => Promise<Api.JoinCode>} */
  joinCode: () => call('POST', `${root}/brokers/codes`),
  /** @type {(id: string, body: Api.Approval) => Promise<Api.Broker>} */
  approveBroker: (id, body) => call('POST', `${root}/brokers/${part(id)}/approve`, body),
  /** @type {(id: string) => Promise<Api.Broker>} */
  revokeBroker: id => call('POST', `${root}/brokers/${part(id)}/revoke`),
  /** @type {(id: string) => Promise<void>} */
  removeBroker: id => call('DELETE', `${root}/brokers/${part(id)}`),
  /** @type {(before?: number) => Promise<Api.AuditEntry[]>} */
  audit: before => call('GET', `${root}/audit${query({before})}`),
};

/** Routes for a document that is not stored. */
export const trials = {
  /** @type {(body: Api.Trial) => Promise<Api.Document>} */
  convert: body => call('POST', `${root}/trials/convert`, body),
  /** @type {(body: Api.Trial) => Promise<Api.Findings>} */
  source: body => call('POST', `${root}/trials/source`, body),
  /** @type {(body: Api.Trial) => Promise<Api.Object[]>} */
  tables: body => call('POST', `${root}/trials/tables`, body),
  /** @type {(body: Api.PreviewRequest) => Promise<Api.TablePreview[]>} */
  preview: body => call('POST', `${root}/trials/preview`, body),
  /** @type {(body: Api.Trial) => Promise<Api.Findings>} */
  check: body => call('POST', `${root}/trials/check`, body),
};

/**
 * The routes of one pipeline.
 * @param {string} name
 */
export function pipelineAPI(name) {
  const base = `${root}/pipelines/${part(name)}`;
  return {
    exportURL: `${base}/export`,
    /** @type {() => Promise<Api.Pipeline>} */
    get: () => call('GET', base),
    /** @type {(filter: {search?: string, state?: string, target?: string, offset?: number, limit?: number}) => Promise<Api.Tables>} */
    tables: filter => call('GET', `${base}/tables${query(filter)}`),
    /** @type {(minutes: number) => Promise<Api.Sample[]>} */
    samples: minutes => call('GET', `${base}/samples${query({minutes})}`),
    /** @type {() => Promise<Api.Job[]>} */
    jobs: () => call('GET', `${root}/jobs${query({pipeline: name})}`),
    /** @type {() => Promise<Api.Document>} */
    document: () => call('GET', `${base}/document`),
    /** @type {(body: Api.Text & {revision?: number}) => Promise<Api.Document>} */
    save: body => call('PUT', `${base}/document`, body),
    /** @type {(teardown: string) => Promise<Api.Job>} */
    remove: teardown => call('DELETE', `${base}${query({teardown})}`),
    /** @type {(body: Api.Start) => Promise<Api.Pipeline>} */
    start: body => call('POST', `${base}/start`, body),
    /** @type {() => Promise<Api.Pipeline>} */
    stop: () => call('POST', `${base}/stop`),
    /** @type {(body: Api.Choice) => Promise<Api.Affected>} */
    pause: body => call('POST', `${base}/pause`, body),
    /** @type {(body: Api.Resume) => Promise<Api.Affected>} */
    resume: body => call('POST', `${base}/resume`, body),
    /** @type {(body: Api.Reload) => Promise<Api.Affected>} */
    reload: body => call('POST', `${base}/reload`, body),
    /** @type {(tables: string[]) => Promise<Api.Job>} */
    removeTables: tables => call('POST', `${base}/remove-tables`, {tables}),
    /** @type {(body: Api.Verify) => Promise<Api.Job>} */
    verify: body => call('POST', `${base}/verify`, body),
    /** @type {(body: Api.Choice) => Promise<Api.Job>} */
    retry: body => call('POST', `${base}/retry`, body),
    /** @type {(body: Api.Cutover) => Promise<Api.Job>} */
    cutover: body => call('POST', `${base}/cutover`, body),
    /** @type {(target?: string) => Promise<Api.CutoverPlan>} */
    cutoverPlan: target => call('GET', `${base}/cutover${query({target})}`),
    /** @type {(body: Api.Setup) => Promise<Api.Job>} */
    setup: body => call('POST', `${base}/setup`, body),
    /** @type {() => Promise<Api.Job>} */
    selftest: () => call('POST', `${base}/selftest`),
    /** @type {() => Promise<Api.Findings>} */
    check: () => call('POST', `${base}/check`),
    /** @type {(target?: string, after?: string) => Promise<Api.SetAside>} */
    setAside: (target, after) => call('GET', `${base}/set-aside${query({target, after})}`),
    /** @type {(table: string, after: number) => Promise<Api.Event[]>} */
    tail: (table, after) => call('GET', `${base}/tail${query({table, after})}`),
    /** @type {(body: Api.Query) => Promise<Api.QueryResult>} */
    query: body => call('POST', `${base}/query`, body),
  };
}
