import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { RetriableModule } from '../../src/index.js';

@Module({ imports: [RetriableModule.forRoot({ adapter: process.argv[2] })] })
class Broken {
  onModuleInit() {
    throw new Error('No such table');
  }
}

await NestFactory.createApplicationContext(Broken, { logger: false }).catch(console.log);
