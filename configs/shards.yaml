# yaml-language-server: $schema=schema.json
# Sharded tables from two servers, each into one table. See docs/shaping.md.
name: shop
sources:
  - {name: east, url: "mysql://reader@db-east:3306/"}
  - {name: west, url: "mysql://reader@db-west:3306/"}
databases: ["shop_*"]
target: postgres://loader@warehouse:5432/dw
grant: [analysts]

tables:
  # shop_01.customers, shop_02.customers and so on go into shop.customers.
  - match: shop_*.*
    into: shop.*
    origin_column: shard # holds "east/shop_01.customers"

  # These are split by table too, and the warehouse keeps what the shards purge.
  - match: shop_*.orders_[0-9]*
    into: shop.orders
    on_delete: mark
