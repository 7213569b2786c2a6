# Every base table of the source database is replicated, present and future.
source: mysql://reader@localhost:3306/shop
target: postgres://loader@localhost:5432/warehouse

# Passwords can stand in the URLs (user:password@host), in the variables
# PLUMLINE_SOURCE_PASSWORD and PLUMLINE_TARGET_PASSWORD, or in files:
# source_password_file: /etc/plumline/source.password
# target_password_file: /etc/plumline/target.password

# The status page, /metrics, and the daemon that `plumline status` asks:
# listen: 127.0.0.1:7586

# Rules for some tables; the last one that matches wins.
# tables:
#   - match: shop.tmp_*
#     skip: true
