environments:
  stage:
    secret_values: {}
  prod:
    secret_values: {}
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBJOWN4RnE5ZXJDc0krbEtn
        OW1peDRUS25MYjhRWGdLR2FyRkljOEVtUTF3CjNiYzZjZ2R6VEg0TWR3Q1FRdGFZ
        aTV4V2NQRlBwa3NxUkcvTlJOZnVyR1EKLS0tIHRaaUtGelRCSVl1YmZSVWx4djNi
        UnZmMkRBZ1JXSnBoQjQwNmQrN1l0SW8KYlk9Ym/wZzvctpcc5Lu50jsul8LtZptl
        g3zNGS7SmhpdmE/RcHUs6k+/L37SCxTTUB/l+PQr2G6GO1KD7IrM7A==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1064ykm98dm2jw98xgsdvurzxqr36d605wr5efn950tnx9hac4agq3s6rru
  encrypted_regex: ^secret_values$
  lastmodified: "2027-01-02T09:50:12Z"
  mac: ENC[AES256_GCM,data:DydEaiXimxe5xdpdjoKDUWCcqr2vucnlkqUPPTEoz+ltXaEUKbO57vHWpa05xWD1BVcIt5D6xZp20XssYVPcBTVFnrzNh0VdTwkwV+tOi0eaq6rXrxQh45smagCjZ6qYeHLBUOYV9cQQr//ayyFgWTOomLk569FGv7sEugCDANA=,iv:O7T6P0J78EYCkCTbrzl/1o8966IbLqROHRtesYNi6AA=,tag:0H7bhKBuHg4QfS8mRgiQ5Q==,type:str]
  version: 3.13.1
