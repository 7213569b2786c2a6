# yaml-language-server: $schema=schema.json
# A copy for analysts, without personal data. See docs/shaping.md.
source: mysql://reader@db1:3306/shop
target: postgres://loader@warehouse:5432/dw
grant: [analysts]

# Hashes need a key, here or in PLUMLINE_MASK_KEY:
# mask_key_file: /etc/plumline/mask.key

# What nobody has reviewed stays out.
new_tables: ignore
new_columns: ignore
exclude: [shop.sessions, "shop.tmp_*"]

tables:
  - match: shop.*
    exclude_columns: ["*password*", "*_token"]

  - match: shop.customers
    mask:
      - {column: email, with: hash} # still joins with other hashed addresses
      - {column: phone, with: redact}

  - match: shop.orders
    exclude_columns: [card_number]
    filter: status <> 'void'
    computed:
      - {name: gross, sql: net + tax, type: "numeric(12,2)"}
