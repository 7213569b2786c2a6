# yaml-language-server: $schema=schema.json
#
# Every setting. Those that are not commented out show their defaults, apart from source, target and
# the rules. docs/configuration.md explains them.
source: mysql://reader@db1:3306/shop?ssl-mode=verify-identity
target: postgres://loader@warehouse:5432/dw?sslmode=verify-full
# source_password_file: /etc/plumline/shop.source-password   # or source_password
# target_password_file: /etc/plumline/shop.target-password   # or target_password

# sources:                        # in place of source, for several servers
#   - name: eu
#     url: mysql://reader@eu1/shop
#     password_file: /etc/plumline/eu.password   # or password
#     databases: [shop_*]
# databases: [billing, shop_*]    # beside the one in the URL; of PostgreSQL, the schemas

# postgres:                       # for a source of postgres://; default: the daemon makes its own
#   publication: warehouse
#   slot: warehouse

# name: shop                      # default: the source database's name
# state_dir: /var/lib/plumline    # default: $STATE_DIRECTORY, else ~/.local/state/plumline
# server_id: 7586                 # default: picked by the daemon

listen: 127.0.0.1:7586
max_lag: 60s                      # /readyz fails above this
# control_token_file: /etc/plumline/shop.token   # or control_token; allows control over TCP

# target_schema: shop             # default: named after the source database
keep_case: false
adopt: false                      # true takes over existing tables, and replaces their rows
# include: [shop.order*]          # only these tables
# exclude: [shop.*_old]
new_tables: add                   # or ignore
new_columns: add
# grant: [analyst]                # roles that may read every table
# mask_key_file: /etc/plumline/shop.mask-key   # or mask_key; for masks with hash

memory: 256MiB

# apply:
#   interval: 1s                  # default: 0 on PostgreSQL, 1s on Greenplum

snapshot:
  readers: 4
  chunk_size: 32MiB
  collect_limit: 50GiB
  # source: mysql://reader@replica1:3306/shop   # read the chunks from a replica
  rows_per_second: 0              # 0 is no limit
  bytes_per_second: 0B
  max_threads_running: 100        # wait while the source runs more statements than this

rejects:
  limit: 0                        # rows of a table that may go to plumline.rejects

recopy:                           # brakes on copies that nobody asked for
  per_day: 3
  auto_limit: 50GiB

verify:
  rows_per_second: 0              # 0 turns background verification off
  every: 24h
  repair: true

gpfdist:                          # Greenplum only
  mode: auto
  # listen: 0.0.0.0:8080
  # advertise: etl1.internal:8080
  # cert_file: /etc/plumline/gpfdist.crt
  # key_file: /etc/plumline/gpfdist.key
  # ca_file: /etc/plumline/segments-ca.crt

layout:                           # for all tables; a rule takes the same keys
  distribution: key
  storage: heap

tables:                           # all rules that match apply, and the last one wins
  - match: shop.tmp_*
    skip: true
  - match: shop.customers
    adopt: true
    types:
      - {column: is_active, as: boolean}
      - {type: json, as: text}
    exclude_columns: [card_*]     # or columns, for the only ones to keep
    mask:
      - {column: email, with: redact}
    rename_columns:
      - {column: nm, to: name}
    on_delete: mark
    grant: [support]
  - match: shop.orders_*
    # source: eu
    into: shop.orders
    origin_column: shard
    filter: status <> 'void'
    computed:
      - {name: gross, sql: net + tax, type: numeric}
    commit_time_column: changed_at
    operation_column: last_change
  # - match: public.page_views    # of a PostgreSQL source
  #   insert_only: true
  #   refresh_every: 10m
  - match: shop.countries
    distribution: replicated
  - match: shop.events
    distributed_by: [customer_id]
    storage: column
    compression: zstd
    compression_level: 3
    partition_by: created_at
    partition_every: month

# loads:                          # make this a config for one-time loads, which `plumline snapshot` runs
#   - name: recent
#     table: orders               # or query, or from: [{source: eu, table: orders}, {query: SELECT ...}]
#     select: id, net + tax, updated_at
#     where: status <> 'void'
#     split_by: id
#     incremental: updated_at
#     lookback: 5m
#     into: reports.orders
#     columns: [id, gross, updated_at]   # by position; or rename: [{column: net, to: amount}]
#     mode: upsert
#     key: [id]
#     if_exists: keep
#     if_missing: create
#     before: DELETE FROM @table WHERE updated_at < now() - interval '1 year'
#     after: ANALYZE @table
#     source_session: SET time_zone = '+08:00'
#     target_session: SET work_mem = '256MB'
#     error_limit: {rows: 100, share: 0.01, per_segment: 50}
