AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Earmark keeps AI agents inside their spending limits.

# The local stack reads its tables, routes, stream filters and DynamoDB permissions from this file.

Parameters:
  AlertEmail:
    Type: String
    Default: ""
    Description: The address that gets budget alerts and alarms. Leave empty to subscribe later.
    AllowedPattern: ^$|^[^@\s]+@[^@\s]+$
    ConstraintDescription: must be one email address, or empty
  OldHoldSeconds:
    Type: Number
    Default: 3600
    MinValue: 60
    Description: A hold older than this raises an alert and an alarm. It is never freed by age.
  ApiRateLimit:
    Type: Number
    Default: 2000
    MinValue: 1
    Description: Requests a second that each route accepts before it answers 429.
  ApiBurstLimit:
    Type: Number
    Default: 1000
    MinValue: 1
    Description: Requests that each route accepts in one burst.
  WarmUnits:
    Type: Number
    Default: 0
    AllowedValues: [0, 15000, 20000, 40000]
    Description: >-
      Read and write units a second that the tables sustain from the start. 0 leaves them as new,
      at 4,000 writes. Warming is billed once, and cannot be lowered.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Description: How long logs are kept. The journal is kept for good.
  Gateway:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether to deploy the gateway, which is the LLM proxy and the A2A gateway.
  GatewayTimeoutSeconds:
    Type: Number
    Default: 870
    MinValue: 1
    MaxValue: 870
    Description: How long the gateway waits for one call to finish. The hold then stays.
  GatewayUnpaidSeconds:
    Type: Number
    Default: 60
    MinValue: 1
    MaxValue: 870
    Description: How long a call that no hold pays for can last, such as a subscription to a task.
  GatewayWaitSeconds:
    Type: Number
    Default: 30
    MinValue: 0
    MaxValue: 240
    Description: How long an LLM call waits when only other calls' holds keep it from fitting.
  GatewayConcurrency:
    Type: Number
    Default: 200
    MinValue: 1
    Description: The most calls that the gateway serves at once. The account must have 100 more.
  GatewayBedrock:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether the gateway's role may invoke this account's Bedrock models.
  ProtectLedger:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: >-
      Whether the ledger table is protected from deletion. A rollback cannot remove a protected
      table, so `make deploy` creates a stack with false, and then sets true.

Conditions:
  IsProtected: !Equals [!Ref ProtectLedger, "true"]
  HasGateway: !Equals [!Ref Gateway, "true"]
  HasBedrock: !And [!Condition HasGateway, !Equals [!Ref GatewayBedrock, "true"]]
  IsWarmed: !Not [!Equals [!Ref WarmUnits, "0"]]
  HasAlertEmail: !Not [!Equals [!Ref AlertEmail, ""]]

Globals:
  Function:
    # Functions have nothing to build (SkipBuild): all that they import is in the layer.
    Runtime: python3.14
    Architectures: [arm64]
    MemorySize: 1024
    # A request gives up after 5 s, which leaves time to answer 503.
    Timeout: 15
    Layers: [!Ref SharedLayer]
    # An update changes a function's code and its layers in two steps, so callers use an alias,
    # which moves after both. SAM publishes a version when a function's text or a layer changes. It
    # sees neither a parameter's value nor a layer inside !If: those go in VersionDescription, whose
    # change also makes a version. Put nothing else there, as an unchanged function cannot have one.
    AutoPublishAlias: live
    VersionDeletionPolicy: Delete
    LoggingConfig:
      LogGroup: !Ref FunctionLogs
    Environment:
      Variables:
        LEDGER_TABLE: !Ref LedgerTable
        INBOX_TABLE: !Ref InboxTable
        # The dimension of every metric, so that two stacks do not mix.
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
        POWERTOOLS_METRICS_NAMESPACE: Earmark

Resources:
  LedgerTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      WarmThroughput: !If
        - IsWarmed
        - {ReadUnitsPerSecond: !Ref WarmUnits, WriteUnitsPerSecond: !Ref WarmUnits}
        - !Ref AWS::NoValue
      DeletionProtectionEnabled: !If [IsProtected, true, false]
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true
      StreamSpecification:
        StreamViewType: NEW_IMAGE
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: holdPk, AttributeType: S}
        - {AttributeName: longHoldPk, AttributeType: S}
        - {AttributeName: longHoldRevision, AttributeType: "N"}
        - {AttributeName: flagPk, AttributeType: S}
        - {AttributeName: decidedRevision, AttributeType: "N"}
        - {AttributeName: pendingPk, AttributeType: S}
        - {AttributeName: pendingSince, AttributeType: "N"}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: holds
          WarmThroughput: !If
            - IsWarmed
            - {ReadUnitsPerSecond: !Ref WarmUnits, WriteUnitsPerSecond: !Ref WarmUnits}
            - !Ref AWS::NoValue
          KeySchema:
            - {AttributeName: holdPk, KeyType: HASH}
            - {AttributeName: decidedRevision, KeyType: RANGE}
          Projection:
            ProjectionType: INCLUDE
            NonKeyAttributes: [heldSince, subBudget]
        - IndexName: longHolds
          KeySchema:
            - {AttributeName: longHoldPk, KeyType: HASH}
            - {AttributeName: longHoldRevision, KeyType: RANGE}
          Projection:
            ProjectionType: KEYS_ONLY
        - IndexName: flagged
          KeySchema:
            - {AttributeName: flagPk, KeyType: HASH}
            - {AttributeName: decidedRevision, KeyType: RANGE}
          Projection:
            ProjectionType: KEYS_ONLY
        - IndexName: pending
          WarmThroughput: !If
            - IsWarmed
            - {ReadUnitsPerSecond: !Ref WarmUnits, WriteUnitsPerSecond: !Ref WarmUnits}
            - !Ref AWS::NoValue
          KeySchema:
            - {AttributeName: pendingPk, KeyType: HASH}
            - {AttributeName: pendingSince, KeyType: RANGE}
          Projection:
            ProjectionType: KEYS_ONLY

  # Leases, commands waiting for a group commit, and notes of alerts sent. It holds no money.
  InboxTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      BillingMode: PAY_PER_REQUEST
      WarmThroughput: !If
        - IsWarmed
        - {ReadUnitsPerSecond: !Ref WarmUnits, WriteUnitsPerSecond: !Ref WarmUnits}
        - !Ref AWS::NoValue
      TimeToLiveSpecification:
        AttributeName: expires
        Enabled: true
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}

  # Spend reports. They follow from the journals, so they need no backup.
  ReportTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}

  CheckpointKey:
    Type: AWS::KMS::Key
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: !Sub Signs the journal checkpoints of ${AWS::StackName}
      KeySpec: ECC_NIST_P256
      KeyUsage: SIGN_VERIFY

  SharedLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
      BuildArchitecture: arm64
      ContextPath: .
      WorkingDirectory: .
    Properties:
      Description: The earmark package and what it imports
      ContentUri: shared/
      CompatibleRuntimes: [python3.14]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete
      PublishLambdaVersion: true

  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRateLimit
        ThrottlingBurstLimit: !Ref ApiBurstLimit
      AccessLogSettings:
        DestinationArn: !GetAtt AccessLogs.Arn
        Format: >-
          {"requestId":"$context.requestId","time":"$context.requestTime",
          "ip":"$context.identity.sourceIp","route":"$context.routeKey",
          "status":"$context.status","latencyMs":"$context.responseLatency",
          "error":"$context.integrationErrorMessage"}

  # Whoever leads a group commits the commands of others too, so all who commit write alike.
  CommitPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Commit to a budget, alone or as the leader of a group
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # One call can touch both tables, and AWS may then judge each by the keys of both.
          - Effect: Allow
            Action: dynamodb:BatchGetItem
            Resource: [!GetAtt LedgerTable.Arn, !GetAtt InboxTable.Arn]
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["BUDGET#*", "OP#*", "MEMBER#*", "LEASE#*", "INBOX#*"]
          - Effect: Allow
            Action: dynamodb:PutItem
            Resource: [!GetAtt LedgerTable.Arn, !GetAtt InboxTable.Arn]
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["BUDGET#*", "OP#*", "MEMBER#*", "OWN#*", "JOURNAL#*", "BUDGETS", "DUE#*",
                   "APPROVALS", "LEASE#*", "INBOX#*"]
          - Effect: Allow
            Action: dynamodb:DeleteItem
            Resource: [!GetAtt LedgerTable.Arn, !GetAtt InboxTable.Arn]
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["APPROVALS", "INBOX#*"]
          - Effect: Allow
            Action: [dynamodb:Query, dynamodb:BatchWriteItem]
            Resource: !GetAtt InboxTable.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["INBOX#*"]

  AuthorizeFunction:
    Type: AWS::Serverless::Function
    Metadata:
      SkipBuild: true
    Properties:
      Description: Decides whether an agent may spend, and holds the amount
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: authorize.app.handler
      Policies:
        - !Ref CommitPolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:BatchGetItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["KEY#*"]
      Events:
        Authorize:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets/{budget_id}/authorizations
        Check:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets/{budget_id}/checks

  ObserveFunction:
    Type: AWS::Serverless::Function
    Metadata:
      SkipBuild: true
    Properties:
      Description: Stores claims and observations. It cannot change a balance
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: observe.app.handler
      Policies:
        - Statement:
            - Effect: Allow
              Action: dynamodb:BatchGetItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["BUDGET#*", "OP#*", "KEY#*"]
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["OP#*"]
      Events:
        Claim:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets/{budget_id}/operations/{operation_key}/claim
        Observe:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets/{budget_id}/operations/{operation_key}/observations
        GetOperation:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets/{budget_id}/operations/{operation_key}

  AdminFunction:
    Type: AWS::Serverless::Function
    Metadata:
      SkipBuild: true
    Properties:
      Description: Serves budgets, keys, the journal, checkpoints and upstreams
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: admin.app.handler
      # Registering an upstream checks its model's price.
      Layers: [!If [HasGateway, !Ref GatewayLayer, !Ref AWS::NoValue]]
      VersionDescription: !If [HasGateway, !Ref GatewayLayer, No gateway]
      Environment:
        Variables:
          REPORT_TABLE: !Ref ReportTable
          CHECKPOINT_KEY: !GetAtt CheckpointKey.Arn
          UPSTREAM_SECRETS: !Sub earmark/${AWS::StackName}/upstreams/
      Policies:
        - !Ref CommitPolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:BatchGetItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["KEY#*"]
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["KEY#*", "KEYS"]
            - Effect: Allow
              Action: dynamodb:DeleteItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["KEYS"]
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["JOURNAL#*", "OWN#*", "BUDGETS", "KEYS", "APPROVALS"]
            - Effect: Allow
              Action: dynamodb:Query
              Resource:
                - !Sub ${LedgerTable.Arn}/index/holds
                - !Sub ${LedgerTable.Arn}/index/longHolds
                - !Sub ${LedgerTable.Arn}/index/flagged
            - Effect: Allow
              Action: dynamodb:BatchGetItem
              Resource: !GetAtt ReportTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["PROGRESS#*", "SPEND#*"]
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !GetAtt ReportTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["POSITION#*"]
            - Effect: Allow
              Action: [kms:Sign, kms:GetPublicKey]
              Resource: !GetAtt CheckpointKey.Arn
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["UPSTREAMS"]
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["UPSTREAMS", "TASK#*"]
            # It can store an upstream's credential, but never read one.
            - Effect: Allow
              Action: [secretsmanager:CreateSecret, secretsmanager:DeleteSecret]
              Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:earmark/${AWS::StackName}/upstreams/*
      Events:
        Health:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /health
        Openapi:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /openapi.json
        CreateBudget:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets
        ListBudgets:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets
        GetBudget:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets/{budget_id}
        ChangeBudget:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: PATCH
            Path: /v1/budgets/{budget_id}
        CreateSubBudget:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets/{budget_id}/sub-budgets
        CloseBudget:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets/{budget_id}/close
        GetBalance:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets/{budget_id}/limits/{name}
        ListMemberLimits:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets/{budget_id}/limits/{name}/members
        SetMemberLimit:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: PUT
            Path: /v1/budgets/{budget_id}/limits/{name}/members
        SetMemberLimits:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: PATCH
            Path: /v1/budgets/{budget_id}/limits/{name}/members
        CreateKey:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/keys
        ListKeys:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/keys
        RevokeKey:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: DELETE
            Path: /v1/keys/{key_id}
        WhoAmI:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/me
        ListOperations:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets/{budget_id}/operations
        Review:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets/{budget_id}/operations/{operation_key}/review
        ListApprovals:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/approvals
        Refund:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /v1/budgets/{budget_id}/operations/{operation_key}/refunds
        ReadJournal:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets/{budget_id}/journal
        GetSpend:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets/{budget_id}/spend
        GetCheckpoint:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/budgets/{budget_id}/checkpoint
        GetPublicKey:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/public-key
        PutUpstream:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: PUT
            Path: /v1/upstreams/{name}
        GetUpstream:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/upstreams/{name}
        DeleteUpstream:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: DELETE
            Path: /v1/upstreams/{name}
        ListUpstreams:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/upstreams
        ListTraces:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /v1/traces
        AnyOther:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: ANY
            Path: $default

  SettleFunction:
    Type: AWS::Serverless::Function
    Metadata:
      SkipBuild: true
    Properties:
      Description: Applies observations as the stream delivers them
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: settle.app.handler
      Timeout: 60
      Policies:
        - !Ref CommitPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:DescribeStream, dynamodb:GetRecords, dynamodb:GetShardIterator]
              Resource: !GetAtt LedgerTable.StreamArn
            - Effect: Allow
              Action: dynamodb:ListStreams
              Resource: "*"

  # Not a SAM event, which would let the function read every stream in the account.
  SettleStream:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref SettleFunction.Alias
      EventSourceArn: !GetAtt LedgerTable.StreamArn
      StartingPosition: TRIM_HORIZON
      # Many busy budgets share a batch, and each needs a commit of its own.
      BatchSize: 400
      ParallelizationFactor: 4
      FunctionResponseTypes: [ReportBatchItemFailures]
      BisectBatchOnFunctionError: true
      # What the stream gives up on stays in the pending index, where the sweep finds it.
      MaximumRetryAttempts: 2
      FilterCriteria:
        Filters:
          - Pattern: '{"dynamodb": {"NewImage": {"pendingPk": {"S": [{"exists": true}]}}}}'

  SweepFunction:
    Type: AWS::Serverless::Function
    Metadata:
      SkipBuild: true
    Properties:
      Description: Applies observations that the stream missed, and reports old holds
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: sweep.app.handler
      VersionDescription: !Sub Holds are old after ${OldHoldSeconds} s
      Timeout: 55
      Environment:
        Variables:
          ALERT_TOPIC: !Ref AlertTopic
          OLD_HOLD_SECONDS: !Ref OldHoldSeconds
      # The next run is a minute away, so a failed or late one is not worth repeating.
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
      Policies:
        - !Ref CommitPolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:Scan
              Resource:
                - !Sub ${LedgerTable.Arn}/index/pending
                - !Sub ${LedgerTable.Arn}/index/holds
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:PutItem]
              Resource: !GetAtt InboxTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["ALERT#*", "SWEEP"]
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["DUE#*", "BUDGETS"]
            - Effect: Allow
              Action: dynamodb:DeleteItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["DUE#*"]
            - Effect: Allow
              Action: sns:Publish
              Resource: !Ref AlertTopic
      Events:
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  ReportFunction:
    Type: AWS::Serverless::Function
    Metadata:
      SkipBuild: true
    Properties:
      Description: Folds the journals into spend reports. It cannot write to the ledger
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: report.app.handler
      # The least that gets a whole processor.
      MemorySize: 1769
      Timeout: 60
      Environment:
        Variables:
          REPORT_TABLE: !Ref ReportTable
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
      Policies:
        - Statement:
            - Effect: Allow
              Action: dynamodb:BatchGetItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["BUDGET#*", "OP#*"]
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["JOURNAL#*", "BUDGETS"]
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:PutItem]
              Resource: !GetAtt ReportTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["PROGRESS#*", "POSITION#*", "COUNTED#*", "SPEND#*", "SURVEY"]
            - Effect: Allow
              Action: [dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
              Resource: !GetAtt ReportTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["BACKLOG#*"]
      Events:
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  AlertFunction:
    Type: AWS::Serverless::Function
    Metadata:
      SkipBuild: true
    Properties:
      Description: Publishes the alerts in the journal, and notes which journals have grown
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: alert.app.handler
      Timeout: 60
      Environment:
        Variables:
          REPORT_TABLE: !Ref ReportTable
          ALERT_TOPIC: !Ref AlertTopic
      Policies:
        - Statement:
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt ReportTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["BACKLOG#*"]
            - Effect: Allow
              Action: [dynamodb:DescribeStream, dynamodb:GetRecords, dynamodb:GetShardIterator]
              Resource: !GetAtt LedgerTable.StreamArn
            - Effect: Allow
              Action: dynamodb:ListStreams
              Resource: "*"
            - Effect: Allow
              Action: sns:Publish
              Resource: [!Ref AlertTopic, !Ref AlarmTopic]

  AlertStream:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref AlertFunction.Alias
      EventSourceArn: !GetAtt LedgerTable.StreamArn
      StartingPosition: TRIM_HORIZON
      BatchSize: 100
      FunctionResponseTypes: [ReportBatchItemFailures]
      BisectBatchOnFunctionError: true
      MaximumRetryAttempts: 10
      # Nothing sends an alert again once the stream gives up on it, so people are told.
      DestinationConfig:
        OnFailure:
          Destination: !Ref AlarmTopic
      FilterCriteria:
        Filters:
          - Pattern: '{"dynamodb": {"NewImage": {"alerts": {"S": [{"exists": true}]}}}}'
          # Heads, for the reports. A shard takes two readers, so they cannot have their own.
          - Pattern: '{"dynamodb": {"NewImage": {"stateRevision": {"N": [{"exists": true}]}}}}'

  GatewayLayer:
    Type: AWS::Serverless::LayerVersion
    Condition: HasGateway
    Metadata:
      BuildMethod: makefile
      BuildArchitecture: arm64
      ContextPath: .
      WorkingDirectory: .
    Properties:
      Description: The gateway's server, prices, tokenizers and vocabularies
      ContentUri: shared/
      CompatibleRuntimes: [python3.14]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete
      PublishLambdaVersion: true

  # An HTTP API cannot stream, and stops at 30 s.
  GatewayApi:
    Type: AWS::Serverless::Api
    Condition: HasGateway
    Properties:
      Name: !Sub ${AWS::StackName}-gateway
      StageName: live
      # Without it, SAM also makes a stage named "Stage", which has no throttling.
      OpenApiVersion: "3.0.1"
      EndpointConfiguration:
        Type: REGIONAL
      MethodSettings:
        - HttpMethod: "*"
          ResourcePath: /*
          ThrottlingRateLimit: !Ref ApiRateLimit
          ThrottlingBurstLimit: !Ref ApiBurstLimit

  ObserveTasksPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasGateway
    Properties:
      Description: Call upstreams, and record what their tasks cost
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:BatchGetItem
            Resource: !GetAtt LedgerTable.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["UPSTREAMS", "OP#*", "TASK#*", "TURN#*"]
          - Effect: Allow
            Action: dynamodb:PutItem
            Resource: !GetAtt LedgerTable.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["OP#*", "TASK#*"]
          - Effect: Allow
            Action: secretsmanager:GetSecretValue
            Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:earmark/${AWS::StackName}/upstreams/*

  GatewayFunction:
    Type: AWS::Serverless::Function
    Condition: HasGateway
    Metadata:
      SkipBuild: true
    Properties:
      Description: Holds a budget before each LLM or A2A call, and observes what the call cost
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: gateway/run.sh
      VersionDescription: !Sub Waits of ${GatewayWaitSeconds}, ${GatewayUnpaidSeconds} and ${GatewayTimeoutSeconds} s
      Timeout: 900
      # A call can last 15 minutes, and must not take the executions that `authorize` needs.
      ReservedConcurrentExecutions: !Ref GatewayConcurrency
      Layers:
        - !Ref GatewayLayer
        - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:753240598075:layer:LambdaAdapterLayerArm64:27
      Environment:
        Variables:
          AWS_LAMBDA_EXEC_WRAPPER: /opt/bootstrap
          AWS_LWA_INVOKE_MODE: response_stream
          AWS_LWA_PORT: "8080"
          AWS_LWA_READINESS_CHECK_PROTOCOL: tcp
          EARMARK_VOCABULARIES: /opt/vocabularies
          HOLDS_WAIT_SECONDS: !Ref GatewayWaitSeconds
          UNPAID_TIMEOUT_SECONDS: !Ref GatewayUnpaidSeconds
          UPSTREAM_TIMEOUT_SECONDS: !Ref GatewayTimeoutSeconds
      Policies:
        - !Ref CommitPolicy
        - !Ref ObserveTasksPolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:BatchGetItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["KEY#*", "CONTEXT#*", "STORED#*"]
            - Effect: Allow
              Action: dynamodb:PutItem
              Resource: !GetAtt LedgerTable.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["TURN#*", "CONTEXT#*", "OP#*", "TASK#*", "STORED#*"]
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !Sub ${LedgerTable.Arn}/index/pending
      Events:
        AnyCall:
          Type: Api
          Properties:
            RestApiId: !Ref GatewayApi
            Method: ANY
            Path: /a2a/{proxy+}
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 900000
        AnyLlmCall:
          Type: Api
          Properties:
            RestApiId: !Ref GatewayApi
            Method: ANY
            Path: /llm/{proxy+}
            ResponseTransferMode: RESPONSE_STREAM
            TimeoutInMillis: 900000

  GatewayBedrockPolicy:
    Type: AWS::IAM::Policy
    Condition: HasBedrock
    Properties:
      PolicyName: InvokeBedrockModels
      Roles: [!Ref GatewayFunctionRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Converse needs these too. An inference profile can use a model in another region.
          - Effect: Allow
            Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream, bedrock:CountTokens]
            Resource:
              - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:application-inference-profile/*

  PollFunction:
    Type: AWS::Serverless::Function
    Condition: HasGateway
    Metadata:
      SkipBuild: true
    Properties:
      Description: Asks upstreams about unfinished tasks. It cannot change a balance
      CodeUri: functions/
      AutoPublishAliasAllProperties: true
      Handler: gateway.poll.handler
      Timeout: 55
      Layers: [!Ref GatewayLayer]
      Environment:
        Variables:
          EARMARK_VOCABULARIES: /opt/vocabularies
      EventInvokeConfig:
        MaximumRetryAttempts: 0
        MaximumEventAgeInSeconds: 60
      Policies:
        - !Ref ObserveTasksPolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:Scan
              Resource: !Sub ${LedgerTable.Arn}/index/holds
      Events:
        EveryMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)

  GatewayErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasGateway
    Properties:
      AlarmDescription: The gateway or its poll crashed or timed out. Their holds stay.
      Metrics:
        - Id: errors
          Expression: SUM(METRICS())
        - Id: gateway
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref GatewayFunction}]
            Stat: Sum
            Period: 60
        - Id: poll
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref PollFunction}]
            Stat: Sum
            Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # The function does not fail when it answers 5xx, nor run at all when it is throttled.
  GatewayApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasGateway
    Properties:
      AlarmDescription: The gateway answered 5xx, for itself or an upstream; see the function logs.
      Namespace: AWS/ApiGateway
      MetricName: 5XXError
      Dimensions: [{Name: ApiName, Value: !Sub "${AWS::StackName}-gateway"}]
      Statistic: Sum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FunctionLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: !Ref LogRetentionDays

  AccessLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties:
      # Each group without this prefix is added to one policy of the account, whose size is limited.
      LogGroupName: !Sub /aws/vendedlogs/earmark/${AWS::StackName}/access
      RetentionInDays: !Ref LogRetentionDays

  AlertTopic:
    Type: AWS::SNS::Topic
    Properties:
      DisplayName: Earmark alerts

  AlertSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlertEmail
    Properties:
      TopicArn: !Ref AlertTopic
      Protocol: email
      Endpoint: !Ref AlertEmail

  # Alarms are for whoever runs the stack, and alerts for whoever owns the budgets.
  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      DisplayName: Earmark alarms

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlertEmail
    Properties:
      TopicArn: !Ref AlarmTopic
      Protocol: email
      Endpoint: !Ref AlertEmail

  ApiErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered 5xx. Those calls got no permit; see the function logs.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FunctionErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A function crashed or timed out; see the function logs.
      Metrics:
        - Id: errors
          Expression: SUM(METRICS())
        - Id: authorize
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref AuthorizeFunction}]
            Stat: Sum
            Period: 60
        - Id: observe
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref ObserveFunction}]
            Stat: Sum
            Period: 60
        - Id: admin
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref AdminFunction}]
            Stat: Sum
            Period: 60
        - Id: settle
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref SettleFunction}]
            Stat: Sum
            Period: 60
        - Id: sweep
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref SweepFunction}]
            Stat: Sum
            Period: 60
        - Id: report
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref ReportFunction}]
            Stat: Sum
            Period: 60
        - Id: alert
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref AlertFunction}]
            Stat: Sum
            Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      EvaluationPeriods: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SettleLagAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Settlement is over a minute behind, so holds stay open for longer.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{Name: FunctionName, Value: !Ref SettleFunction}]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 60000
      EvaluationPeriods: 3
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  AlertLagAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Alerts are over five minutes late.
      Namespace: AWS/Lambda
      MetricName: IteratorAge
      Dimensions: [{Name: FunctionName, Value: !Ref AlertFunction}]
      Statistic: Maximum
      Period: 60
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300000
      EvaluationPeriods: 3
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnsettledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An observation has waited over five minutes, or the sweep has stopped.
      Namespace: Earmark
      MetricName: OldestPendingAge
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300
      EvaluationPeriods: 2
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]

  ReportLagAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Spend reports are over two minutes behind, or their function has stopped.
      Namespace: Earmark
      MetricName: ReportLag
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: 120
      EvaluationPeriods: 2
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]

  OldHoldAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A hold has had no observation for too long. List them with `earmark holds`.
      Namespace: Earmark
      MetricName: OldestHoldAge
      Dimensions: [{Name: service, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref OldHoldSeconds
      EvaluationPeriods: 1
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]

Outputs:
  Url:
    Description: The value for EARMARK_URL
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  GatewayUrl:
    Condition: HasGateway
    Description: An upstream is served here, under /llm/NAME or /a2a/NAME
    Value: !Sub https://${GatewayApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/live
  LedgerTable:
    Description: Budgets, operations, journals and keys. It outlives the stack
    Value: !Ref LedgerTable
  InboxTable:
    Description: Short-lived items of the group commit
    Value: !Ref InboxTable
  AlertTopic:
    Description: Budget alerts, with the message attributes kind and budget
    Value: !Ref AlertTopic
  AlarmTopic:
    Description: CloudWatch alarms
    Value: !Ref AlarmTopic
  FunctionLogs:
    Description: The log group of all functions
    Value: !Ref FunctionLogs
