# Watches two PostgreSQL tables through Debezium. The two files beside this one hold what the connector wrote for them.
events:
  OrderRow: {fields: {id: long, customer: long, total: "decimal(12,2)", status: string, promised: timestamp}}
  OrderCreated: {extends: OrderRow}
  OrderChanged: {extends: OrderRow, fields: {was: optional<string>}}
  OverCredit: {fields: {id: long, excess: "decimal(12,2)"}}
  ShippedLate: {fields: {id: long, delay: duration}}

entities:
  Customer:
    key: {id: long}
    attributes:
      credit: {type: "decimal(12,2)", initial: 500}

sources:
  orders:
    topic: db.public.orders
    format: json
    type_from: op
    types: {c: OrderCreated, u: OrderChanged}
    fields: {was: before.status} # the table has REPLICA IDENTITY FULL
    time: changed_at
  customers: {topic: db.public.customers, format: json, table: Customer, time: changed_at}

rules:
  over-credit:
    event: OrderCreated
    when: total > Customer[customer].credit
    then: [{emit: OverCredit, with: {excess: "=total - Customer[customer].credit"}}]

  shipped-late:
    event: OrderChanged
    when: status == "shipped" and was != "shipped" and time(event) > promised
    then: [{emit: ShippedLate, with: {delay: =time(cause) - promised}}]
