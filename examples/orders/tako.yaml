name: orders
main: src/index.js
sqlite: {DB: {migrations: migrations}}  # each order's state
queues:
  PLACED:                               # takes an order at once, however busy the rest is
    consume: {maxRetries: 1, retryDelaySeconds: 1, deadLetterQueue: REJECTED}
  REJECTED:                             # look into it with `tako queue peek orders-rejected`
workflows: {FULFILMENT: Fulfilment}     # reserves, waits for the payment, ships
crons: ["0 3 * * *"]                    # adds up each day's sales
